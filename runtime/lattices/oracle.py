"""The path of a lattice that is nearest to the reference."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from runtime.formats.lattice import Lattice, Link


def oracle_path(
    lattice: Lattice, reference: Sequence[str], split: Callable[[str], list[str]] = str.split
) -> tuple[int, list[Link]]:
    """The least edit distance of any path, and such a path. `split` gives the words of a link as they are compared."""
    said = np.array(reference, dtype=object)  # [R]
    positions = np.arange(len(said) + 1, dtype=np.int32)

    @functools.cache
    def mismatches(text: str) -> list[np.ndarray]:
        return [said != word for word in split(text)]

    def after(row: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
        """A row [R+1] holds the distance to each beginning of the reference. This is the row one word later."""
        inserted = row + 1
        inserted[1:] = np.minimum(inserted[1:], row[:-1] + mismatch)  # or paired
        return np.minimum.accumulate(inserted - positions) + positions  # and then deletions

    distances = np.full((len(lattice.times), len(positions)), np.iinfo(np.int32).max, np.int32)
    distances[0] = positions
    incoming: list[list[Link]] = [[] for _ in lattice.times]
    for link in lattice.links:
        row = functools.reduce(after, mismatches(link.word), distances[link.start])
        np.minimum(distances[link.end], row, out=distances[link.end])
        incoming[link.end].append(link)

    def step_back(node: int, position: int) -> tuple[Link, int]:
        """A link on a best way to `node`, and the position in the reference at which that link begins."""
        for link in incoming[node]:
            # Aligned backwards: the link's distance to each stretch of the reference that ends at `position`.
            backwards = (mismatch[:position][::-1] for mismatch in reversed(mismatches(link.word)))
            padded = (np.pad(mismatch, (0, len(said) - position)) for mismatch in backwards)
            own = functools.reduce(after, padded, positions)[position::-1]
            totals = distances[link.start, : position + 1] + own
            if totals.min() == distances[node, position]:
                return link, int(totals.argmin())
        raise AssertionError("some link has given the node its distance")

    path, node, position = [], lattice.end, len(said)
    while node:
        link, position = step_back(node, position)
        path.append(link)
        node = link.start
    return int(distances[-1, -1]), path[::-1]
