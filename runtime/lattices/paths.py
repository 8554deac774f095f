"""The best paths of a lattice, under its scales."""

import dataclasses
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from runtime.errors import DataError, suggestion
from runtime.formats.lattice import Lattice, Link

_IMPOSSIBLE = -1e9  # finite, so that some path wins even where an LM can spell none


def with_scales(lattice: Lattice, scales: Mapping[str, float]) -> Lattice:
    """The scales that are not named stay."""
    for name in scales:
        if name not in lattice.scales:
            raise DataError(f"The lattices have no score {name!r}. {suggestion(name, lattice.scales)}")
    return dataclasses.replace(lattice, scales=lattice.scales | dict(scales))


def weight(scores: Iterable[float], scales: Iterable[float]) -> float:
    """The scaled sum. An infinite score loses whatever the sign of its scale, and has no say if that is zero."""
    total = sum(scale * score for scale, score in zip(scales, scores, strict=True) if scale)
    return total if math.isfinite(total) else _IMPOSSIBLE


def link_weights(lattice: Lattice) -> list[float]:
    return [weight(link.scores, lattice.scales.values()) for link in lattice.links]


def outgoing_links(lattice: Lattice) -> list[list[int]]:
    """For each node, the indices of the links that leave it."""
    outgoing: list[list[int]] = [[] for _ in lattice.times]
    for index, link in enumerate(lattice.links):
        outgoing[link.start].append(index)
    return outgoing


def words_of(path: Iterable[Link]) -> str:
    return " ".join(link.word for link in path if link.word)


def best_path(lattice: Lattice) -> list[Link]:
    return next(_distinct_paths(lattice))


def nbest(lattice: Lattice, size: int) -> dict[str, dict[str, float]]:
    """Up to `size` sentences, best first, each with the named scores of its best path."""
    return {
        words_of(path): {name: math.fsum(link.scores[i] for link in path) for i, name in enumerate(lattice.scales)}
        for path in itertools.islice(_distinct_paths(lattice), size)
    }


def pruned(lattice: Lattice, threshold: float) -> Lattice:
    """Without the links on which every path is more than `threshold` behind the best."""
    behind = [0.0] + [math.inf] * lattice.end  # of the best path through each node
    kept = []
    for link, detour in zip(lattice.links, _detours(lattice), strict=True):
        if behind[link.start] + detour <= threshold:
            behind[link.end] = min(behind[link.end], behind[link.start] + detour)
            kept.append(link)
    return Lattice.trimmed(lattice.times, kept, lattice.scales, 0, lattice.end)


def _detours(lattice: Lattice) -> list[float]:
    """What each link costs compared with the best way on from its start node: exactly 0 for the best one."""
    weights = link_weights(lattice)
    to_end = [-math.inf] * lattice.end + [0.0]
    for link, own in zip(reversed(lattice.links), reversed(weights), strict=True):
        to_end[link.start] = max(to_end[link.start], own + to_end[link.end])
    return [to_end[link.start] - (own + to_end[link.end]) for link, own in zip(lattice.links, weights, strict=True)]


def _distinct_paths(lattice: Lattice) -> Iterator[list[Link]]:
    """A* search: the best path of each sentence, best first.

    A node is expanded once for each sequence of words that reaches it. Of equals the latest goes first, so that a path
    is followed to its end however many others tie with it.
    """
    detours, outgoing = _detours(lattice), outgoing_links(lattice)
    prefixes: dict[tuple[int, str], int] = {}  # a tree of word sequences: (parent, word) -> child; the root is 0
    expanded: set[tuple[int, int]] = set()  # (node, prefix)
    steps: list[tuple[int, int]] = []  # of all partial paths: (the step before, the link)
    waiting = [(0.0, 1, 0, 0)]  # (the sum of detours, minus its last step, node, prefix)
    while waiting:
        behind, negated_step, node, prefix = heapq.heappop(waiting)
        if (node, prefix) in expanded:
            continue
        expanded.add((node, prefix))
        if node == lattice.end:
            yield _traced_back(steps, -negated_step, lattice.links)
        for index in reversed(outgoing[node]):
            link, longer = lattice.links[index], prefix
            for word in link.word.split():
                longer = prefixes.setdefault((longer, word), len(prefixes) + 1)
            heapq.heappush(waiting, (behind + detours[index], -len(steps), link.end, longer))
            steps.append((-negated_step, index))


def _traced_back(steps: Sequence[tuple[int, int]], step: int, links: Sequence[Link]) -> list[Link]:
    path = []
    while step >= 0:
        step, index = steps[step]
        path.append(links[index])
    return path[::-1]
