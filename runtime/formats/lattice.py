"""A word lattice: the sentences that a search has kept for one utterance, as the paths of a graph."""

import dataclasses
import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

NO_WORD = ""  # on a link that stands for a pause, for an end of the sentence, or for nothing


class Link(NamedTuple):
    start: int  # node
    end: int
    word: str
    scores: tuple[float, ...]  # unscaled, in the order of the lattice's `scales`; probabilities as natural logs


@dataclasses.dataclass(frozen=True)
class Lattice:
    """Paths lead from node 0 to the last node, and every link lies on one. Make it with `Lattice.trimmed`.

    A path's score of some name is the sum over its links. A word lasts from its link's start node to its end node.
    """

    times: list[float]  # of each node, in seconds from the start of the utterance
    links: list[Link]  # sorted by `start`, which is below `end`
    scales: dict[str, float]  # signed, by the name of the score

    @classmethod
    def trimmed(
        cls, times: Sequence[float], links: Iterable[Link], scales: Mapping[str, float], start: int, end: int
    ) -> Self:
        """From nodes and links in any order, without those that lie on no path from the node `start` to `end`.

        Raises ValueError if there is no such path, or if one can run in a circle.
        """
        links = list(links)
        after_start = _reachable(start, ((link.start, link.end) for link in links))
        before_end = _reachable(end, ((link.end, link.start) for link in links))
        if end not in after_start:
            raise ValueError("no path leads from the start node to the end node")
        links = [link for link in links if link.start in after_start and link.end in before_end]
        numbers = {node: number for number, node in enumerate(_in_order(times, links, start))}
        renumbered = [Link(numbers[link.start], numbers[link.end], link.word, link.scores) for link in links]
        renumbered.sort(key=lambda link: link.start)
        return cls([times[node] for node in numbers], renumbered, dict(scales))

    @property
    def end(self) -> int:
        return len(self.times) - 1


def _reachable(first: int, steps: Iterable[tuple[int, int]]) -> set[int]:
    neighbours: dict[int, list[int]] = {}
    for node, neighbour in steps:
        neighbours.setdefault(node, []).append(neighbour)
    found, waiting = {first}, [first]
    while waiting:
        for node in neighbours.get(waiting.pop(), ()):
            if node not in found:
                found.add(node)
                waiting.append(node)
    return found


def _in_order(times: Sequence[float], links: list[Link], start: int) -> list[int]:
    """The nodes in topological order, and by time as far as that allows."""
    successors: list[list[int]] = [[] for _ in times]
    links_to_come = [0] * len(times)
    for link in links:
        successors[link.start].append(link.end)
        links_to_come[link.end] += 1
    order = []
    ready = [] if links_to_come[start] else [(times[start], start)]
    while ready:
        _, node = heapq.heappop(ready)
        order.append(node)
        for successor in successors[node]:
            links_to_come[successor] -= 1
            if not links_to_come[successor]:
                heapq.heappush(ready, (times[successor], successor))
    if any(links_to_come):
        raise ValueError("its links form a circle")
    return order
