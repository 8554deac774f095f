"""The exact error count along one axis.

There each hypothesis's total is a straight line, and an utterance's winner changes at the corners of the upper
envelope of its lines (Och, 2003). Summing those changes gives a step function.
"""

from dataclasses import dataclass

import numpy as np

from runtime.tuning.lists import Groups, Lists
from runtime.tuning.space import ScaleSpace, moved

_NARROWEST = 1e-10  # relative. Narrower steps lie between changes that coincide but for rounding.


@dataclass(frozen=True)
class Profile:
    """A step function, whose neighbouring steps differ."""

    edges: np.ndarray  # [steps + 1], ascending
    errors: np.ndarray  # [steps]

    def step_at(self, values: np.ndarray | float) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], values, side="right")

    def best_step(self) -> int:
        """Of the steps with the fewest errors, the widest."""
        return int(np.argmax(np.diff(self.edges) * (self.errors == self.errors.min())))

    def middle(self, step: int) -> float:
        """The middle of a step, without the digits that its width makes meaningless."""
        left, right = self.edges[step : step + 2].tolist()
        return round((left + right) / 2, 2 - int(np.floor(np.log10(right - left))))


def line_profile(lists: Lists, space: ScaleSpace, point: np.ndarray, axis: int) -> Profile:
    """The errors on the line through `point` along `axis`, between its bounds."""
    low, high = space.low[axis], space.high[axis]
    origin = space.real(moved(point, axis, 0.0))
    intercepts, slopes = lists.totals(origin), lists.totals(space.real(moved(point, axis, 1.0)) - origin)
    winners = lists.groups.argmax(intercepts + low * slopes)
    positions, changes = _winner_changes(lists, intercepts, slopes, winners, high)

    order = np.argsort(positions)
    lefts = np.concatenate([[low], positions[order].clip(low, high)])
    errors = lists.settled + lists.errors[winners].sum() + np.concatenate([[0], changes[order].cumsum()])
    is_wide = np.diff(lefts, append=high) > _NARROWEST * np.abs(lefts).clip(1.0).clip(max=high - low)
    lefts, errors = lefts[is_wide], errors[is_wide]
    differs = np.diff(errors, prepend=-1) != 0
    return Profile(np.concatenate([[low], lefts[differs][1:], [high]]), errors[differs])


def _winner_changes(
    lists: Lists, intercepts: np.ndarray, slopes: np.ndarray, winners: np.ndarray, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where a winner is overtaken before `high`, and by how much the errors change there.

    Each round moves every utterance on to its next winner. Only those that overtake the present one stay in the race.
    """
    positions, changes = [np.zeros(0)], [np.zeros(0, int)]
    rivals, groups = np.arange(len(slopes)), lists.groups
    while len(rivals):
        gains = slopes[rivals] - groups.spread(slopes[winners])
        deficits = groups.spread(intercepts[winners]) - intercepts[rivals]
        overtakes = (gains > 0) & (deficits < high * gains)
        sizes = groups.count(overtakes)
        rivals, groups, overtaken = rivals[overtakes], Groups(sizes[sizes > 0]), winners[sizes > 0]
        crossings = deficits[overtakes] / gains[overtakes]
        earliest = groups.argmax(-crossings)
        winners = rivals[earliest]
        positions.append(crossings[earliest])
        changes.append(lists.errors[winners] - lists.errors[overtaken])
    return np.concatenate(positions), np.concatenate(changes)
