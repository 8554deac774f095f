"""The search modes `grid` and `single`: try evenly spaced points, narrow the ranges to the best of them, repeat."""

import itertools
from dataclasses import dataclass

import numpy as np

from runtime.progress import with_progress
from runtime.tuning.lists import Lists
from runtime.tuning.space import ScaleSpace, moved

_KEPT_PERCENT = 5


@dataclass(frozen=True)
class Iteration:
    """The ranges that were searched, and the best point so far."""

    low: np.ndarray
    high: np.ndarray
    best: np.ndarray


def narrowing_search(
    lists: Lists, space: ScaleSpace, together: bool, num_iterations: int, num_steps: int
) -> list[Iteration]:
    """Search all free scales `together` or one at a time. Ends early once an iteration changes nothing."""
    low, high, best = space.low, space.high, space.middle()
    iterations: list[Iteration] = []
    for _ in range(num_iterations):
        before = (low, high, best)
        for axes in [space.free] if together else [[axis] for axis in reversed(space.free)]:
            ticks = [np.unique(np.linspace(low[axis], high[axis], num_steps)) for axis in axes]
            points = np.array([moved(best, axes, values) for values in itertools.product(*ticks)])
            tried = with_progress(points, f"points of iteration {len(iterations) + 1}", len(points))
            errors = np.array([lists.errors_at(space.real(point)) for point in tried])
            kept = points[errors <= np.percentile(errors, _KEPT_PERCENT)][:, axes]
            low, high = moved(low, axes, kept.min(axis=0)), moved(high, axes, kept.max(axis=0))
            if errors.min() <= lists.errors_at(space.real(best)):
                best = _most_central(points[errors == errors.min()])
        iterations.append(Iteration(before[0], before[1], best))
        if np.array_equal(before, (low, high, best)):
            break
    return iterations


def _most_central(points: np.ndarray) -> np.ndarray:
    return points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
