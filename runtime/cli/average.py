"""Average the weights of checkpoints, Merope's or RETURNN's.

  merope average models/epoch.039.pt models/epoch.040.pt -o average.pt
  merope average --prefix models/epoch. --checkpoints 038,039,040 --postfix .pt --output_path average.pt

Integer and boolean buffers are those of the most trained checkpoint. Tied weights are averaged once.
Memory holds the sum and one checkpoint, however many there are.
"""

import argparse
import logging
import os

from runtime.errors import MeropeError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="CHECKPOINT", help="the files to average")
    parser.add_argument("--checkpoints", nargs="+", default=[], metavar="NAME", help="several, or joined into one")
    parser.add_argument("--separator", type=str, default=",", help="what joins them (default: a comma)")
    parser.add_argument("--prefix", type=str, default="", help="is put before each name")
    parser.add_argument("--postfix", type=str, default="", help="is put after each name")
    parser.add_argument(
        "--output_path",
        "--output-path",
        "--output",
        "-o",
        required=True,
        metavar="FILE",
        help="the checkpoint to write",
    )


def main(arguments: argparse.Namespace) -> None:
    from runtime.formats.checkpoint import write_checkpoint
    from runtime.training.averaging import average_checkpoints

    files = [file for given in [*arguments.files, *arguments.checkpoints] for file in _files(given, arguments)]
    if os.path.realpath(arguments.output_path) in map(os.path.realpath, files):
        raise MeropeError(f"{arguments.output_path} is one of the checkpoints, and would be lost. Name another output.")
    write_checkpoint(arguments.output_path, average_checkpoints(files))
    log.info("Wrote the mean of %d checkpoints to %s", len(files), arguments.output_path)


def _files(given: str, arguments: argparse.Namespace) -> list[str]:
    """The name of a file that exists is not split."""
    whole = f"{arguments.prefix}{given}{arguments.postfix}"
    if os.path.isfile(whole) or not arguments.separator:
        return [whole]
    names = filter(None, map(str.strip, given.split(arguments.separator)))
    return [f"{arguments.prefix}{name}{arguments.postfix}" for name in names]
