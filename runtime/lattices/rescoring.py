"""Giving the links of a lattice the scores of a language model, for which a node is split by what came before it."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from runtime.formats.lattice import NO_WORD, Lattice, Link
from runtime.lattices.paths import outgoing_links, weight


class History(NamedTuple):
    key: tuple[object, ...]  # equal for histories that the LM cannot tell apart; the latest word comes last
    state: Any  # the LM's own


class WordLm(Protocol):
    """Scores are natural logs."""

    def start(self) -> History: ...

    def extend(self, pairs: Sequence[tuple[History, str]]) -> Sequence[tuple[float, History]]:
        """For each history and word or phrase: its score, and the history that follows."""

    def end(self, histories: Sequence[History]) -> Sequence[float]:
        """The score of ending the sentence."""


@dataclasses.dataclass
class _Copy:
    """A node of the lattice, as it is reached with one history."""

    number: int
    history: History
    weight: float  # of the best path to it


def rescored(lattice: Lattice, name: str, scale: float, lm: WordLm, histories: int | None = None) -> Lattice:
    """The same sentences, with the score `name` added or replaced.

    Without a limit on the `histories` of a node, every path gets its exact score. With one, the best histories are
    kept, and each of the others goes on as the kept one with which it shares the most last words. That misjudges only
    paths that are behind at that node, so the best path of the result always has its exact score.
    """
    scales = lattice.scales | {name: scale}
    column = list(scales).index(name)
    times, links = [lattice.times[0]], []
    start = lm.start()
    copies: list[dict[object, _Copy]] = [{} for _ in lattice.times]  # of each node, by the key of the history
    copies[0][start.key] = _Copy(0, start, 0.0)
    stand_ins: dict[int, int] = {}  # for the copies that were given up

    def with_score(scores: tuple[float, ...], score: float) -> tuple[float, ...]:
        return (*scores[:column], score, *scores[column + 1 :])

    for node, indices in enumerate(outgoing_links(lattice)[:-1]):
        kept = _limited(list(copies[node].values()), histories, stand_ins)
        copies[node].clear()  # a neural LM's states are large
        leaving = [lattice.links[index] for index in indices]
        words = list(dict.fromkeys(link.word for link in leaving if link.word))
        extended = iter(lm.extend([(copy.history, word) for copy in kept for word in words]) if words else ())
        for copy in kept:
            following = {NO_WORD: (0.0, copy.history)} | {word: next(extended) for word in words}
            for link in leaving:
                score, history = following[link.word]
                if (target := copies[link.end].get(history.key)) is None:
                    target = copies[link.end][history.key] = _Copy(len(times), history, -math.inf)
                    times.append(lattice.times[link.end])
                links.append(Link(copy.number, target.number, link.word, with_score(link.scores, score)))
                target.weight = max(target.weight, copy.weight + weight(links[-1].scores, scales.values()))

    last = list(copies[-1].values())
    for copy, score in zip(last, lm.end([copy.history for copy in last]), strict=True):
        links.append(Link(copy.number, len(times), NO_WORD, with_score((0.0,) * len(scales), score)))
    links = [link._replace(end=stand_ins[link.end]) if link.end in stand_ins else link for link in links]
    return Lattice.trimmed([*times, lattice.times[-1]], links, scales, 0, len(times))


def _limited(copies: list[_Copy], limit: int | None, stand_ins: dict[int, int]) -> list[_Copy]:
    """The best `limit`. Each of the others gets a stand-in among them."""
    if limit is None:
        return copies
    copies.sort(key=lambda copy: -copy.weight)
    kept = copies[:limit]
    for copy in copies[limit:]:
        shared = [_shared_ending(copy.history, other.history) for other in kept]
        stand_ins[copy.number] = kept[shared.index(max(shared))].number
    return kept


def _shared_ending(one: History, other: History) -> int:
    agreements = (mine == theirs for mine, theirs in zip(reversed(one.key), reversed(other.key), strict=False))
    return sum(itertools.takewhile(bool, agreements))
