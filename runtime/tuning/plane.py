"""The proven optimum of two scales, by branch and bound.

With the two numbers a and b as u = a and v = b, or v = a * b if b is relative to a, each hypothesis's total is linear
in (1, u, v), and two hypotheses tie along a straight line. A cell is a convex polygon in that plane. A hypothesis that
does not beat the winner at the cell's centre in any corner wins nowhere inside, and the best of those that remain
bound the cell's errors from below. The cell with the lowest bound is cut along a line of ties, until a cell has no
choice left. Its bound is then its error count, and no other cell can have a lower one.
"""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runtime.tuning.lists import Lists
from runtime.tuning.space import ScaleSpace, moved

_ROUNDING = 1e-12  # of the largest total that a hypothesis can have; a smaller lead is a tie
_ENOUGH_OPTIMA = 200  # A flat optimum falls into very many cells, of which the largest of so many will do.


@dataclass(frozen=True)
class _Cell:
    corners: np.ndarray  # [corners, 3], each (1, u, v), in the order of a walk around the cell
    lists: Lists  # the hypotheses that may win somewhere inside; their scores are the coefficients of (1, u, v)
    cut: np.ndarray | None  # [corners] the lead of one hypothesis over another; None if no choice is left


def best_in_plane(lists: Lists, space: ScaleSpace, point: np.ndarray, first: int, second: int) -> np.ndarray:
    """The best point that differs from `point` only on two axes: the centre of a cell with the fewest errors."""
    axes = [second, first] if space.is_relative(first, to=second) else [first, second]
    is_product = space.is_relative(axes[1], to=axes[0])
    reals = [space.real(moved(point, axes, values)) for values in ((0, 0), (1, 0), (1, 1))]
    coefficients = np.stack([lists.totals(scales) for scales in np.diff(reals, axis=0, prepend=0)])
    linear = Lists(coefficients, lists.errors, lists.groups, lists.settled)

    optima = _optimal_cells(linear, _polygons(space.low[axes], space.high[axes], is_product))
    _, u, v = max(itertools.islice(optima, _ENOUGH_OPTIMA), key=_area).mean(axis=0)
    return moved(point, axes, (u, v / u if is_product else v)).clip(space.low, space.high)


def _polygons(low: np.ndarray, high: np.ndarray, is_product: bool) -> list[np.ndarray]:
    """The allowed part of the plane. With a product, it narrows to a point at u = 0, and is convex on either side."""
    stops = [low[0], 0.0, high[0]] if is_product and low[0] < 0 < high[0] else [low[0], high[0]]
    polygons = []
    for left, right in itertools.pairwise(stops):
        box = [(left, low[1]), (right, low[1]), (right, high[1]), (left, high[1])]
        polygons.append(np.array([(1.0, a, a * b if is_product else b) for a, b in box]))
    return polygons


def _optimal_cells(lists: Lists, polygons: list[np.ndarray]) -> Iterator[np.ndarray]:
    """The corners of each cell that has the fewest errors throughout."""
    rounding = _ROUNDING * np.abs(np.concatenate(polygons)).max(axis=0)
    queue: list[tuple[int, int, _Cell]] = []
    arrivals = itertools.count()

    def enqueue(corners: np.ndarray, candidates: Lists) -> None:
        cell = _examine(corners, candidates, rounding)
        heapq.heappush(queue, (cell.lists.oracle(), next(arrivals), cell))

    for polygon in polygons:
        enqueue(polygon, lists)
    optimum = lists.worst()
    while queue and queue[0][0] <= optimum:
        bound, _, cell = heapq.heappop(queue)
        if cell.cut is None:
            optimum = bound
            yield cell.corners
        else:
            for half in _halves(cell.corners, cell.cut):
                enqueue(half, cell.lists)


def _examine(corners: np.ndarray, lists: Lists, rounding: np.ndarray) -> _Cell:
    """Drop the hypotheses that win nowhere within `corners`, and choose the most even cut that a rival offers."""
    winners = lists.winners(corners.sum(axis=0) / len(corners))
    winning_scores = lists.groups.spread(lists.scores.take(winners, axis=1))
    leads = corners @ (lists.scores - winning_scores)  # [corners, hypotheses]
    most, least = leads.max(axis=0), leads.min(axis=0)
    is_rival = most > rounding @ (np.abs(lists.scores) + np.abs(winning_scores))
    may_win = is_rival.copy()
    may_win[winners] = True
    remaining = lists.restricted(may_win)

    (rivals,) = (is_rival & (lists.errors != lists.groups.spread(lists.errors[winners]))).nonzero()
    if not len(rivals):
        return _Cell(corners, remaining, None)
    share = most[rivals] / (most[rivals] - least[rivals])
    return _Cell(corners, remaining, leads[:, rivals[np.abs(share - 0.5).argmin()]].copy())


def _halves(corners: np.ndarray, cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of a polygon in which a linear function, given at its corners, is negative and positive."""
    below, above = [], []
    walk = list(zip(corners, cut.tolist(), strict=True))
    for (corner, value), (following, next_value) in itertools.pairwise(walk + walk[:1]):
        if value <= 0:
            below.append(corner)
        if value >= 0:
            above.append(corner)
        if min(value, next_value) < 0 < max(value, next_value):
            crossing = corner + (following - corner) * (value / (value - next_value))
            below.append(crossing)
            above.append(crossing)
    return np.array(below), np.array(above)


def _area(corners: np.ndarray) -> float:
    _, u, v = (corners - corners[0]).T
    return abs(u @ np.roll(v, 1) - v @ np.roll(u, 1)) / 2
