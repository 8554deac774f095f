"""How labels take frames, in CTC and in the HMM: as automata of given words, and as the states of a prefix tree."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:  # An export is searched without torch, which the automata need.
    from runtime.kernels import Automata, HmmCosts
    from runtime.kernels.automata.words import Transcript

BOUNDARY = 0  # the state between words, which takes no frame
PAUSE = 1  # the state of a blank or of silence between words


class States(NamedTuple):
    """The states of a prefix tree. An edge leads to a higher state, and takes a frame of that state's class."""

    classes: np.ndarray  # [states]
    loop_costs: np.ndarray  # [states]
    edges: list[tuple[np.ndarray, np.ndarray, float]]  # groups: sources, targets, and their cost
    last_states: np.ndarray  # [nodes]: from which a word that ends in that node of the tree is left


class Topology(Protocol):
    """The class after those of the `labels` is the blank, or silence."""

    @property
    def states_per_label(self) -> int: ...

    @property
    def has_blank(self) -> bool:
        """If so, equal labels need one between them, a space is a label like any other, and a prior counts labels."""

    def automata(self, transcripts: Sequence[Transcript], labels: int) -> Automata: ...

    def tree_states(self, parents: np.ndarray, node_labels: np.ndarray, labels: int) -> States:
        """Node 0 is the root, and every other comes after its parent."""


class CtcTopology:
    states_per_label = 1
    has_blank = True

    def automata(self, transcripts: Sequence[Transcript], labels: int) -> Automata:
        from runtime.kernels.automata.words import ctc_word_automata

        return ctc_word_automata(transcripts, blank=labels)

    def tree_states(self, parents: np.ndarray, node_labels: np.ndarray, labels: int) -> States:
        """State 2n stands on the label of node n, and state 2n + 1 on the blank after it."""
        classes = np.full(2 * len(parents), labels)
        classes[2::2] = node_labels[1:]
        nodes = np.arange(1, len(parents))
        direct = nodes[classes[2 * parents[nodes]] != node_labels[nodes]]
        within_word = nodes[parents[nodes] > 0]
        with_children = np.unique(parents)
        edges = [
            (2 * parents[direct], 2 * direct, 0.0),
            (2 * with_children, 2 * with_children + 1, 0.0),
            (2 * parents[within_word] + 1, 2 * within_word, 0.0),
        ]
        return States(classes, np.zeros(len(classes)), edges, last_states=2 * np.arange(len(parents)))


@dataclasses.dataclass(frozen=True)
class HmmTopology:
    """State s of label l has the class `l * states_per_label + s`."""

    states_per_label: int
    costs: HmmCosts
    has_blank = False

    def automata(self, transcripts: Sequence[Transcript], labels: int) -> Automata:
        from runtime.kernels.automata.words import hmm_word_automata

        count = self.states_per_label

        def classes(word_labels: Sequence[int]) -> list[int]:
            return [label * count + state for label in word_labels for state in range(count)]

        expanded = [[[(classes(x), cost) for x, cost in variants] for variants in words] for words in transcripts]
        return hmm_word_automata(expanded, self.costs, silence=labels * count)

    def tree_states(self, parents: np.ndarray, node_labels: np.ndarray, labels: int) -> States:
        """The states of node 1 follow BOUNDARY and PAUSE, then come those of node 2, and so on."""
        count, costs = self.states_per_label, self.costs
        classes = np.append([labels * count] * 2, node_labels[1:, None] * count + np.arange(count))
        last_states = np.append(BOUNDARY, PAUSE + count * np.arange(1, len(parents)))
        previous = np.arange(len(classes)) - 1
        previous[2::count] = last_states[parents[1:]]
        speech = np.arange(2, len(classes))
        within_word = speech[previous[speech] != BOUNDARY]
        after_skip = within_word[previous[previous[within_word]] != BOUNDARY]
        edges = [
            (np.array([BOUNDARY]), np.array([PAUSE]), costs.silence_entry),
            (previous[speech], speech, costs.forward),
            (previous[previous[after_skip]], after_skip, costs.skip),
        ]
        return States(
            classes, np.append([costs.silence_loop] * 2, np.full(len(speech), costs.loop)), edges, last_states
        )
