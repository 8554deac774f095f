"""List what a checkpoint or an optimiser file holds, Merope's or RETURNN's.

  merope inspect models/epoch.040.pt --stats
  merope inspect models/epoch.040.opt.pt --key ctc_output.weight/exp_avg

The optimiser's moments are listed under the names of their parameters.
Tensors with NaN or infinite values are always named, and make the exit status 1.
"""

import argparse
import ast
from typing import Any

from runtime.errors import MeropeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="FILE", help="a file, or the output folder of a job that makes one")
    parser.add_argument("--key", help="show this entry or weight alone, with its values")
    parser.add_argument("--all_tensors", "--all-tensors", action="store_true", help="show values and statistics")
    parser.add_argument(
        "--stats", action="store_true", help="show mean, deviation and range, and the five tensors of largest magnitude"
    )
    parser.add_argument("--stats_only", "--stats-only", action="store_true", help="as --stats, and never show values")
    parser.add_argument(
        "--interesting_exclude",
        "--interesting-exclude",
        nargs="*",
        default=[],
        metavar="PATTERN",
        help="tensors to keep out of those five, such as '*.bias'",
    )
    parser.add_argument("--printoptions", nargs="*", default=[], metavar="NAME=VALUE", help="NumPy's: precision=8")
    parser.add_argument("--device", default="cpu", help="where the tensors are checked (default: cpu)")
    parser.add_argument(
        "--mmap", action="store_true", help="has no effect: a file is mapped whenever its format allows it"
    )


def main(arguments: argparse.Namespace) -> int:
    import numpy as np

    from runtime.deploy.standalone import find_checkpoint
    from runtime.devices import choose_device
    from runtime.formats.checkpoint import read_torch_file
    from runtime.training.inspection import Inspection, find_entry, with_named_moments

    content = with_named_moments(read_torch_file(find_checkpoint(arguments.checkpoint), mmap=True))
    shows_values = arguments.all_tensors or arguments.key is not None
    inspection = Inspection(
        values=shows_values and not arguments.stats_only,
        statistics=shows_values or arguments.stats or arguments.stats_only,
        device=choose_device(arguments.device),
    )
    with np.printoptions(**{"precision": 4, **dict(map(_print_option, arguments.printoptions))}):
        inspection.show(content if arguments.key is None else {arguments.key: find_entry(content, arguments.key)})
    inspection.summarize(arguments.interesting_exclude)
    return 1 if inspection.not_finite else 0


def _print_option(text: str) -> tuple[str, Any]:
    import numpy as np

    name, _, given = text.partition("=")
    try:
        value = ast.literal_eval(given.capitalize())  # true as well as True
    except (SyntaxError, ValueError):
        value = given
    try:
        with np.printoptions(**{name: value}):
            np.array2string(np.ones(2))
    except (TypeError, ValueError) as error:
        raise MeropeError(f"--printoptions takes NumPy's, such as precision=8, not {text!r}: {error}") from None
    return name, value
