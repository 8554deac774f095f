"""Automata of transcripts whose words may be said in several ways. Their positions count words."""

import math
from collections.abc import Sequence

import numpy as np

from runtime.kernels.automata import Automata
from runtime.kernels.automata.topologies import HmmCosts, _Automaton, _batched, _loop, _with_end

Transcript = Sequence[Sequence[tuple[Sequence[int], float]]]
"""For each word, its variants: at least one label, and a cost."""


def ctc_word_automata(transcripts: Sequence[Transcript], blank: int) -> Automata:
    """CTC's alignments of every choice of variants."""
    return _batched([_ctc(words, blank) for words in transcripts])


def hmm_word_automata(transcripts: Sequence[Transcript], costs: HmmCosts, silence: int) -> Automata:
    """One state for each label of each variant, and optional silence before, between and after the words."""
    return _batched([_hmm(words, costs, silence) for words in transcripts])


class _Builder:
    """An edge emits the label of the state that it enters. State 0 has emitted nothing yet."""

    def __init__(self) -> None:
        self.labels = [-1]
        self._positions = [-1]
        self._edges: list[tuple[int, int, float]] = []

    def add(self, label: int, position: int, loop_cost: float, entries: Sequence[tuple[int, float]]) -> int:
        """A new state, which is entered from each of `entries` at its cost."""
        state = len(self.labels)
        self.labels.append(label)
        self._positions.append(position)
        self._edges += [(source, state, cost) for source, cost in [(state, loop_cost), *entries] if cost < math.inf]
        return state

    def finish(self, final: Sequence[int]) -> _Automaton:
        table = np.array(self._edges).reshape(-1, 3)
        (sources, targets), costs = table[:, :2].T.astype(int), table[:, 2]
        edges = np.stack([sources, targets, np.array(self.labels)[targets], np.array(self._positions)[targets]])
        return _with_end(edges, costs, np.array(final), end=len(self.labels))


def _ctc(words: Transcript, blank: int) -> _Automaton:
    if not words:
        return _loop(np.array([blank]))
    graph = _Builder()

    def with_blank(states: list[int]) -> list[int]:
        return [*states, graph.add(blank, -1, 0.0, [(state, 0.0) for state in states])]

    word_ends = [0]
    for position, variants in enumerate(words):
        before_word, word_ends = with_blank(word_ends), []
        for labels, cost in variants:
            state = 0
            for index, label in enumerate(labels):
                sources = with_blank([state]) if index else before_word
                entries = [(source, 0.0 if index else cost) for source in sources if graph.labels[source] != label]
                state = graph.add(label, position, 0.0, entries)
            word_ends.append(state)
    return graph.finish(with_blank(word_ends))


def _hmm(words: Transcript, costs: HmmCosts, silence: int) -> _Automaton:
    if not words:
        return _loop(np.array([silence]), costs.silence_loop)
    graph = _Builder()

    def with_silence(states: list[int]) -> list[int]:
        return [*states, graph.add(silence, -1, costs.silence_loop, [(state, costs.silence_entry) for state in states])]

    word_ends = [0]
    for position, variants in enumerate(words):
        before_word, word_ends = with_silence(word_ends), []
        for labels, cost in variants:
            states = [graph.add(labels[0], position, costs.loop, [(x, costs.forward + cost) for x in before_word])]
            for label in labels[1:]:
                entries = list(zip(reversed(states[-2:]), (costs.forward, costs.skip), strict=False))
                states.append(graph.add(label, position, costs.loop, entries))
            word_ends.append(states[-1])
    return graph.finish(with_silence(word_ends))
