"""Which sequences go together. It is worked out from lengths alone, so an epoch can be entered at any batch."""

import numpy as np


def order_sequences(lengths: np.ndarray, ordering: str, rng: np.random.Generator) -> np.ndarray:
    """A permutation of the sequences. The names of orderings are RETURNN's."""
    name, _, argument = ordering.partition(":")
    if name in ("default", "reverse"):
        return np.arange(len(lengths))[:: -1 if name == "reverse" else 1]
    if name in ("sorted", "sorted_reverse"):
        return np.argsort(lengths if name == "sorted" else -lengths, kind="stable")
    shuffled = rng.permutation(len(lengths))
    if name == "random":
        return shuffled
    # Laplace: bins sorted up and down in turn. Neighbours are alike in length, and the length never jumps.
    count = max(2, len(lengths) // int(argument[1:])) if argument.startswith(".") else int(argument or 2)
    bins = np.array_split(shuffled, count)
    return np.concatenate([b[np.argsort(lengths[b] * (-1) ** i, kind="stable")] for i, b in enumerate(bins)])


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
