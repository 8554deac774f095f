"""From what a beam search has noted in its trace to a word lattice.

A node is the arrival of a label at a word boundary. Links lead to it from the boundary before: one along its own
labels, and one for each arrival that has joined it. A link's scores are the difference between those at its two ends,
so the path of a hypothesis that has survived adds up to exactly its scores.
"""

import collections
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from runtime.formats.lattice import NO_WORD, Lattice, Link
from runtime.lattices.paths import weight
from runtime.search.hypothesis import Hypothesis
from runtime.search.trace import NONE, ROOT, Trace
from runtime.text.tokenizer import Tokenizer

_TRACED_SCORES = ("am", "lm", "ilm")
_PAUSE_SECONDS = 0.15  # a shorter gap counts towards the word after it


class TraceReader:
    def __init__(
        self,
        trace: Trace,
        tokenizer: Tokenizer,
        scales: Mapping[str, float],
        prior: np.ndarray | None,
        frame_seconds: float,
    ) -> None:
        self._tokenizer, self._scales, self._prior, self._frame_seconds = tokenizer, scales, prior, frame_seconds
        self._rule, self._heads = trace.rule, [head for head in trace.heads.tolist() if head != NONE]
        arrivals = trace.arrivals[: trace.used[0]]
        self._labels, self._frames, self._previous = (
            arrivals[name].tolist() for name in ("label", "frame", "previous")
        )
        self._scores = np.stack([arrivals[name] for name in _TRACED_SCORES], axis=1)  # [arrivals, 3]
        self._joined: dict[int, list[tuple[int, float]]] = collections.defaultdict(list)  # with the shift of "am"
        for loser in np.flatnonzero(arrivals["joins"] != NONE).tolist():
            self._joined[int(arrivals["joins"][loser])].append((loser, float(arrivals["am_shift"][loser])))
        self._times: list[float] = []
        self._nodes: dict[object, int] = {}
        self._links: dict[object, Link] = {}
        self._waiting: list[int] = []  # boundaries that have a node, but no links to it yet

    def lattice(self, hypotheses: Sequence[Hypothesis], frames: int) -> Lattice:
        """`hypotheses` are all that the search has returned."""
        start, end = self._boundary_node(ROOT), self._node("end", frames)
        heads = {self._all_labels(head): head for head in self._heads}
        for hypothesis in hypotheses:
            head = heads[hypothesis.labels]
            last = self._node(("last", head), self._end_frame(head))
            scores = np.array([hypothesis.scores.get(name, 0.0) for name in _TRACED_SCORES])
            self._add_word(head, last, scores)
            self._add_empty(last, end)
        while self._waiting:
            boundary = self._waiting.pop()
            beyond_word = self._scores[boundary] - self._scores[self._word_end(boundary)]
            for arrival, am_shift in self._ways_to(boundary, 0.0):
                scores = self._scores[arrival] - beyond_word + [am_shift, 0.0, 0.0]
                self._add_word(self._previous[arrival], self._nodes[boundary], scores, arrival, boundary)
        return Lattice.trimmed(self._times, self._links.values(), self._scales, start, end)

    def _ways_to(self, arrival: int, am_shift: float) -> Iterator[tuple[int, float]]:
        yield arrival, am_shift
        for loser, own_shift in self._joined.get(arrival, ()):
            yield from self._ways_to(loser, am_shift + own_shift)

    def _add_word(self, inner: int, end: int, scores: np.ndarray, closing: int = NONE, boundary: int = NONE) -> None:
        """A link to the node `end`, from the last boundary at or before the arrival `inner`, with the total `scores`.

        `closing` is the arrival after `inner`, and `boundary` the one that `end` stands for, unless the sentence ends.
        """
        spelling = [closing] if closing != NONE and self._rule.ends_word[self._labels[closing]] else []
        while not self._is_boundary(inner):
            spelling.append(inner)
            inner = self._previous[inner]
        if self._word_end(inner) != inner:
            spelling.append(inner)
        if boundary != NONE and (inner >= boundary or self._end_frame(self._word_end(inner)) > self._frame_of(end)):
            return  # it has joined a hypothesis that had ended this word before it began
        labels = tuple(self._labels[arrival] for arrival in reversed(spelling))
        start = self._boundary_node(inner)
        if sounds := [self._frames[arrival] for arrival in spelling if self._is_spoken(arrival)]:
            pause = (sounds[-1] - self._frame_of(start)) * self._frame_seconds
            if pause >= _PAUSE_SECONDS and sounds[-1] < self._frame_of(end):
                before_pause, start = start, self._node(("pause", inner, sounds[-1]), sounds[-1])
                self._add_empty(before_pause, start)

        named = dict(zip(_TRACED_SCORES, (scores - self._scores[self._word_end(inner)]).tolist(), strict=True))
        named["length"] = float(len(labels))
        if self._prior is not None:
            named["prior"] = float(self._prior[list(labels)].sum())
        link = Link(start, end, self._tokenizer.decode(labels), tuple(named[name] for name in self._scales))
        # A loser is made anew from its parent in each step, and so joins several times. It must count once.
        key, scales = (inner, end, labels), self._scales.values()
        if key not in self._links or weight(link.scores, scales) > weight(self._links[key].scores, scales):
            self._links[key] = link

    def _add_empty(self, start: int, end: int) -> None:
        self._links[start, end] = Link(start, end, NO_WORD, (0.0,) * len(self._scales))

    def _node(self, key: object, frame: int) -> int:
        if key not in self._nodes:
            self._nodes[key] = len(self._times)
            self._times.append(frame * self._frame_seconds)
        return self._nodes[key]

    def _boundary_node(self, boundary: int) -> int:
        if boundary not in self._nodes and boundary != ROOT:
            self._waiting.append(boundary)
        return self._node(boundary, self._end_frame(self._word_end(boundary)))

    def _frame_of(self, node: int) -> int:
        return round(self._times[node] / self._frame_seconds)

    def _is_boundary(self, arrival: int) -> bool:
        label = self._labels[arrival]
        return arrival == ROOT or self._rule.ends_word[label] or self._rule.begins_word[label]

    def _word_end(self, boundary: int) -> int:
        """The last arrival of the word that ends at a boundary. A label such as " th" is already the next word's."""
        begins = boundary != ROOT and self._rule.begins_word[self._labels[boundary]]
        return self._previous[boundary] if begins else boundary

    def _is_spoken(self, arrival: int) -> bool:
        return bool(self._tokenizer.spellings[self._labels[arrival]].strip())

    def _end_frame(self, arrival: int) -> int:
        """The frame after the last label up to `arrival` that is no space."""
        while arrival != ROOT and not self._is_spoken(arrival):
            arrival = self._previous[arrival]
        return self._frames[arrival] + 1

    def _all_labels(self, arrival: int) -> tuple[int, ...]:
        labels = []
        while arrival != ROOT:
            labels.append(self._labels[arrival])
            arrival = self._previous[arrival]
        return tuple(reversed(labels))
