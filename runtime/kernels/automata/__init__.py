"""Weighted automata that say which label sequences, one label a frame, a sequence may take."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Automata:
    """One automaton for each sequence of a batch, in RETURNN's layout. They may stay on the CPU while logits do not.

    Each edge takes one frame. A path leads from its sequence's start state to its one end state.
    """

    edges: Tensor
    """[4, E] integers, in any order. The rows are source state, target state, emitted label and sequence."""
    weights: Tensor
    """[E] costs, as negative natural logs; 0 is neutral. The full-sum loss is differentiable in them."""
    start_end_states: Tensor
    """[2, B] integers."""
    positions: Tensor | None = None
    """[E]: which of its sequence's targets an edge emits, or -1 for a blank or silence. Viterbi passes them on."""
