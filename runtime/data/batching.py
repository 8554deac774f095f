"""Which sequences go together. It is worked out from lengths alone, so an epoch can be entered at any batch."""

import numpy as np


class SequenceOrder:
    """A permutation of the sequences. The names of orderings are RETURNN's.

    An LM's text has tens of millions, so indices are held in few bytes, and bins are sorted only when asked for.
    """

    def __init__(self, lengths: np.ndarray, ordering: str, rng: np.random.Generator) -> None:
        name, _, argument = ordering.partition(":")
        self._lengths, self._bins = lengths, 0
        self._indices: np.ndarray = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths)))
        if name == "reverse":
            self._indices = self._indices[::-1]
        elif name in ("sorted", "sorted_reverse"):
            self._indices = np.argsort(lengths if name == "sorted" else -lengths, kind="stable")
        elif name != "default":
            rng.shuffle(self._indices)
        if name == "laplace":
            self._bins = max(2, len(lengths) // int(argument[1:])) if argument.startswith(".") else int(argument or 2)

    def part(self, number: int, parts: int) -> np.ndarray:
        """One of `parts` consecutive stretches, counted from 0."""
        begin, end = _even_bounds(len(self._indices), parts)[number : number + 2]
        if self._bins:
            self._sort_bins(begin, end)
        return self._indices[begin:end].astype(np.int64)

    def _sort_bins(self, begin: int, end: int) -> None:
        """Laplace: bins sorted up and down in turn. Neighbours are alike in length, and the length never jumps."""
        bounds = _even_bounds(len(self._indices), self._bins)
        for number in np.flatnonzero((bounds[:-1] < end) & (bounds[1:] > begin)).tolist():
            members = self._indices[bounds[number] : bounds[number + 1]]
            members[:] = members[np.argsort(self._lengths[members] * (-1) ** number, kind="stable")]


def _even_bounds(size: int, parts: int) -> np.ndarray:
    """Where `np.array_split` cuts, with 0 and `size`."""
    numbers = np.arange(parts + 1)
    return numbers * (size // parts) + np.minimum(numbers, size % parts)


def order_sequences(lengths: np.ndarray, ordering: str, rng: np.random.Generator) -> np.ndarray:
    return SequenceOrder(lengths, ordering, rng).part(0, 1)


def pack_batches(order: np.ndarray, lengths: np.ndarray, budget: float, max_seqs: int = -1) -> list[np.ndarray]:
    """Cut `order` into batches whose longest length times their size is within `budget`.

    A sequence that is over the budget goes alone.
    """
    cuts: list[int] = []
    size = longest = 0
    for position, length in enumerate(np.maximum(lengths[order], 1).tolist()):
        size, longest = size + 1, max(longest, length)
        if size > 1 and (size * longest > budget or 0 < max_seqs < size):
            cuts.append(position)
            size, longest = 1, length
    return np.split(order, cuts) if len(order) else []


def inference_batches(lengths: np.ndarray, budget: float, max_seqs: int = -1) -> list[np.ndarray]:
    """Every sequence once, the longest first, so that a lack of memory shows at the start."""
    return pack_batches(np.argsort(-lengths, kind="stable"), lengths, budget, max_seqs)
