"""Tune scales on N-best lists, print the error rates, and write the scales and plots."""

import functools

from runtime.formats.atomic import write_json
from runtime.specs.configs.tune_scales import TuneScalesConfig
from runtime.tuning.exact import exact_search
from runtime.tuning.loading import TuningSet, load_tuning_set
from runtime.tuning.narrowing import Iteration, narrowing_search
from runtime.tuning.space import ScaleSpace
from runtime.tuning.summary import summary


def run(config: TuneScalesConfig) -> None:
    space = ScaleSpace(config.ranges(), config.negative, config.relative)
    load = functools.partial(load_tuning_set, list(config.scores.values()), config.references, config.normalization)
    data = load(space.unused())
    if config.search_mode == "auto":
        iterations = [Iteration(space.low, space.high, exact_search(data.lists, space))]
    else:
        together = config.search_mode == "grid"
        iterations = narrowing_search(data.lists, space, together, config.num_iterations, config.num_steps)
    best = iterations[-1].best
    if data.not_finite and ((is_zero := space.real(best) == 0) != space.unused()).any():
        data = load(is_zero)  # A search or TakeBest leaves such a score out, so the errors are counted without it.

    if config.output_scales:
        write_json(config.output_scales, space.named(best))
    if config.output_real_scales:
        write_json(config.output_real_scales, space.named(space.real(best)))
    print("\n".join(summary(data, space, best)), flush=True)
    if config.output_plot or config.output_grid_plot:
        _write_plots(config, data, space, iterations)


def _write_plots(config: TuneScalesConfig, data: TuningSet, space: ScaleSpace, iterations: list[Iteration]) -> None:
    from runtime.tuning.plot import write_plot  # Importing matplotlib takes longer than tuning.

    if config.output_plot:
        write_plot(config.output_plot, data, space, Iteration(space.low, space.high, iterations[-1].best))
    if config.output_grid_plot:
        for number, iteration in enumerate(iterations):
            write_plot(f"{config.output_grid_plot}.{number}.pdf", data, space, iteration)
