"""Find the scales of named scores under which N-best lists have the fewest word errors.

example:
  merope tune-scales --names am lm prior --scores am.py lm.py prior.py --ref ref.py \\
      --fixed-scales am 1 --negative-scales prior --scale-relative-to prior lm --output-real-scales scales.json
"""

import argparse
import os
import re
from typing import Any, get_args

from runtime.specs import SpecError
from runtime.specs.configs.tune_scales import SearchMode, TuneScalesConfig
from runtime.tasks import run_task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes a number such as -1e-3 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "required": True}
    optional: dict[str, Any] = {"nargs": "*", "action": "extend", "default": []}

    add = parser.add_argument_group("input").add_argument
    add("--names", **several, metavar="NAME", help="a name for each score")
    add("--scores", **several, metavar="FILE", help="an N-best file for each name, all of the same hypotheses")
    add("--ref", required=True, metavar="FILE", help="the references: a 1-best file or a corpus")
    add("--evaluation", choices=["edit_distance"], default="edit_distance", help="word errors, the only measure")

    add = parser.add_argument_group("scales").add_argument
    add("--fixed-scales", **optional, metavar="NAME VALUE", help="scales that are not tuned")
    add("--negative-scales", **optional, metavar="NAME", help="scores that are subtracted")
    add("--scale-relative-to", **optional, metavar="NAME OTHER", help="the real scale is the product of both")
    add("--min-scales", **optional, metavar="NAME VALUE", help="lower bounds other than 0")
    add("--max-scales", **optional, metavar="NAME VALUE", help="upper bounds other than --max-scale")
    add("--max-scale", type=float, default=TuneScalesConfig.max_scale, metavar="VALUE", help="default: %(default)s")

    add = parser.add_argument_group("search").add_argument
    add(
        "--search-mode",
        choices=get_args(SearchMode),
        default=TuneScalesConfig.search_mode,
        help="auto (default) is exact for up to two free scales; grid and single narrow evenly spaced points",
    )
    for flag, default in (
        ("--num-iterations", TuneScalesConfig.num_iterations),
        ("--num-steps", TuneScalesConfig.num_steps),
    ):
        add(flag, type=int, default=default, metavar="N", help="for grid and single; default: %(default)s")
    add("--grid-keep-best", action="store_true", help="accepted as in RETURNN; the best point is always kept")
    add("--behavior-version", type=int, metavar="N", help="accepted as in RETURNN, without effect")
    add("--device", help="accepted as in RETURNN, without effect")
    add("--batch-size", type=int, metavar="N", help="accepted as in RETURNN, without effect")

    add = parser.add_argument_group("output").add_argument
    add("--output-scales", metavar="FILE", help="JSON: the scales as the bounds refer to them")
    add("--output-real-scales", metavar="FILE", help="JSON: the factors of the scores, with signs and relations")
    add("--output-grid-plot", metavar="PREFIX", help="contour plots, PREFIX.<iteration>.pdf")


def main(arguments: argparse.Namespace) -> None:
    names, files = arguments.names, arguments.scores
    if len(names) != len(files) or len(set(names)) != len(names):
        raise SpecError(f"--names must give each of the {len(files)} files of --scores its own name, not {names}.")
    lows, highs = _numbers("--min-scales", arguments.min_scales), _numbers("--max-scales", arguments.max_scales)
    config = TuneScalesConfig(
        scores=dict(zip(names, files, strict=True)),
        references=arguments.ref,
        fixed=_numbers("--fixed-scales", arguments.fixed_scales),
        negative=arguments.negative_scales,
        relative=_pairs("--scale-relative-to", arguments.scale_relative_to),
        bounds={name: (lows.get(name, 0.0), highs.get(name, arguments.max_scale)) for name in lows | highs},
        max_scale=arguments.max_scale,
        search_mode=arguments.search_mode,
        num_iterations=arguments.num_iterations,
        num_steps=arguments.num_steps,
        output_scales=arguments.output_scales,
        output_real_scales=arguments.output_real_scales,
        output_grid_plot=arguments.output_grid_plot,
    )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads cost more to start and wake than they gain here.
    run_task(config)


def _pairs(flag: str, words: list[str]) -> dict[str, str]:
    pairs = dict(zip(words[::2], words[1::2], strict=False))
    if 2 * len(pairs) != len(words):
        raise SpecError(f"{flag} takes pairs, one for each name, not {' '.join(words)!r}.")
    return pairs


def _numbers(flag: str, words: list[str]) -> dict[str, float]:
    pairs = _pairs(flag, words)
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError:
        raise SpecError(f"{flag} takes pairs of a name and a number, not {' '.join(words)!r}.") from None
