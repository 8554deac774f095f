"""What to tell the user about a tuned point."""

from collections.abc import Iterator

import numpy as np

from runtime.tuning.line import line_profile
from runtime.tuning.loading import TuningSet
from runtime.tuning.space import ScaleSpace

_NEAR_BOUND = 0.01  # of the range. The error count is ragged, so its minimum can stop just short of a binding bound.
_HOPELESS = 0.9  # an oracle error rate
_PRIOR_TOO_STRONG = (
    "the prior outweighs the acoustic model. That may suit these lists, but a new search would insert rare labels. "
    "Give the prior bounds such as (0, 0.7)."
)


def summary(data: TuningSet, space: ScaleSpace, point: np.ndarray) -> list[str]:
    """Lines of error rates, scales and warnings."""
    counts = {
        "oracle": data.oracle,
        "worst": data.worst,
        "untuned": data.lists.errors_at(space.real(space.untuned())),
        "tuned": data.lists.errors_at(space.real(point)),
    }
    rate, total = f" {data.measure.abbreviation}:", f"{data.words} {data.measure.unit}s"
    lines = [
        f"{name + rate:<12} {100 * errors / data.words:6.2f}% ({errors} errors in {total})"
        for name, errors in counts.items()
    ]
    lines += [f"scales:      {_listed(space, point)}", f"real scales: {_listed(space, space.real(point))}"]
    lines += [f"note: {text}" for text in _notes(data, space)]
    real = space.named(space.real(point))
    if "prior" in real and -real["prior"] >= real.get("am", 0) > 0:
        lines.append(f"warning: {_PRIOR_TOO_STRONG}")
    return lines + [f"warning: {text}" for axis in space.free if (text := _warning(data, space, point, axis))]


def _notes(data: TuningSet, space: ScaleSpace) -> Iterator[str]:
    if data.not_finite:
        yield f"{data.not_finite} hypotheses have an infinite or NaN score, and lose to all that have none."
    if data.oracle >= _HOPELESS * data.words:
        yield "hardly a word is right in any hypothesis. Check that case and spelling are those of the references."
    if space.free and not space.real(space.untuned()).any():
        yield "any multiple of these scales is as good, since only their ratios matter. Fix one of them at 1."


def _listed(space: ScaleSpace, values: np.ndarray) -> str:
    return ", ".join(f"{name} {value:.8g}" for name, value in space.named(values).items())


def _warning(data: TuningSet, space: ScaleSpace, point: np.ndarray, axis: int) -> str | None:
    name, low, high = space.names[axis], space.low[axis], space.high[axis]
    profile = line_profile(data.lists, space, point, axis)
    if data.lists.errors_at(space.real(point)) < profile.errors.min():
        return f"hypotheses tie exactly at this scale of {name}, and their order decides. Any other gives more errors."
    if len(profile.errors) == 1:
        return f"the scale of {name} makes no difference from one bound ({low:g}) to the other ({high:g})."
    step = profile.step_at(point[axis])
    margin = _NEAR_BOUND * (high - low)
    if profile.edges[step + 1] >= high - margin:
        return f"the optimum of {name} lies on its upper bound, {high:g}. A higher one may give fewer errors."
    if profile.edges[step] <= low + margin:
        return f"the optimum of {name} lies on its lower bound, {low:g}. A lower one may give fewer errors."
    return None
