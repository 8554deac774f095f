"""What to tell the user about a tuned point."""

import numpy as np

from runtime.tuning.line import line_profile
from runtime.tuning.loading import TuningSet
from runtime.tuning.space import ScaleSpace

_NEAR_BOUND = 0.01  # of the range. The error count is ragged, so its minimum can stop just short of a binding bound.


def summary(data: TuningSet, space: ScaleSpace, point: np.ndarray) -> list[str]:
    """Lines of error rates, scales and warnings."""
    counts = {
        "oracle": data.oracle,
        "worst": data.worst,
        "untuned": data.lists.errors_at(space.real(space.untuned())),
        "tuned": data.lists.errors_at(space.real(point)),
    }
    lines = [
        f"{name + ' WER:':<12} {100 * errors / data.words:6.2f}% ({errors} errors in {data.words} words)"
        for name, errors in counts.items()
    ]
    lines += [f"scales:      {_listed(space, point)}", f"real scales: {_listed(space, space.real(point))}"]
    if data.not_finite:
        lines.append(
            f"note: {data.not_finite} hypotheses have an infinite or NaN score, and lose to all that have none."
        )
    return lines + [f"warning: {text}" for axis in space.free if (text := _bound_warning(data, space, point, axis))]


def _listed(space: ScaleSpace, values: np.ndarray) -> str:
    return ", ".join(f"{name} {value:.8g}" for name, value in space.named(values).items())


def _bound_warning(data: TuningSet, space: ScaleSpace, point: np.ndarray, axis: int) -> str | None:
    name, low, high = space.names[axis], space.low[axis], space.high[axis]
    profile = line_profile(data.lists, space, point, axis)
    if len(profile.errors) == 1:
        return f"the scale of {name} makes no difference from one bound ({low:g}) to the other ({high:g})."
    step = profile.step_at(point[axis])
    margin = _NEAR_BOUND * (high - low)
    if profile.edges[step + 1] >= high - margin:
        return f"the optimum of {name} lies on its upper bound, {high:g}. A higher one may give fewer errors."
    if profile.edges[step] <= low + margin:
        return f"the optimum of {name} lies on its lower bound, {low:g}. A lower one may give fewer errors."
    return None
