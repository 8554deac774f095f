"""N-best lists reduced to what tuning needs: each hypothesis's scores and its number of errors."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


class Groups:
    """Reductions over consecutive, non-empty runs of an array. There is no padding that could win."""

    def __init__(self, sizes: np.ndarray) -> None:
        self.sizes = sizes
        self.starts = sizes.cumsum() - sizes

    def min(self, values: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)

    def count(self, mask: np.ndarray) -> np.ndarray:
        return np.add.reduceat(mask, self.starts, dtype=np.intp)

    def argmax(self, values: np.ndarray) -> np.ndarray:
        """The position in `values` of each group's maximum, the first of equals."""
        (maxima,) = (values == self.spread(self.max(values))).nonzero()
        return maxima[maxima.searchsorted(self.starts)]

    def spread(self, per_group: np.ndarray) -> np.ndarray:
        """Repeat each group's value (the last axis) for each of its members."""
        return per_group.repeat(self.sizes, axis=-1)


def weighted_sum(scales: Iterable[float], scores: np.ndarray) -> np.ndarray:
    """Of `scores` [names, hypotheses]. A matrix product could round equal hypotheses differently."""
    totals = np.zeros(scores.shape[1])
    for scale, row in zip(scales, scores, strict=True):
        totals += scale * row
    return totals


@dataclass(frozen=True)
class Lists:
    """The hypotheses of all utterances in a row, grouped by utterance."""

    scores: np.ndarray  # [names, hypotheses], finite
    errors: np.ndarray  # [hypotheses]
    groups: Groups
    settled: int = 0  # the errors of utterances that were left out because no choice changes them

    def totals(self, scales: Iterable[float]) -> np.ndarray:
        return weighted_sum(scales, self.scores)

    def winners(self, scales: Iterable[float]) -> np.ndarray:
        return self.groups.argmax(self.totals(scales))

    def errors_at(self, scales: Iterable[float]) -> int:
        return self.settled + int(self.errors[self.winners(scales)].sum())

    def oracle(self) -> int:
        return self.settled + int(self.groups.min(self.errors).sum())

    def worst(self) -> int:
        return self.settled + int(self.groups.max(self.errors).sum())

    def restricted(self, keep: np.ndarray) -> "Lists":
        """Only the hypotheses in the mask `keep`, at least one of each utterance, and only utterances still open."""
        (kept,) = keep.nonzero()
        groups, errors = Groups(self.groups.count(keep)), self.errors[kept]
        fewest = groups.min(errors)
        is_open = fewest < groups.max(errors)
        kept = kept[groups.spread(is_open)]
        settled = self.settled + int(fewest[~is_open].sum())
        return Lists(self.scores.take(kept, axis=1), self.errors[kept], Groups(groups.sizes[is_open]), settled)
