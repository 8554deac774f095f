"""Builders of the usual automata. Each returns a whole batch, on the CPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from runtime.kernels.automata import Automata
from runtime.kernels.checks import Lengths, check_range, checked_lengths, integers

_CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class HmmCosts:
    """Transition costs, as negative natural logs. An infinite cost forbids the transition."""

    loop: float = 0.0
    forward: float = 0.0
    skip: float = math.inf
    """Jumping over one state. The first and the last state of a word are never skipped."""
    silence_loop: float = 0.0
    silence_entry: float = 0.0


@dataclass(frozen=True)
class _Automaton:
    """One sequence's, which starts in state 0."""

    edges: np.ndarray  # [4, E]: source, target, label, position
    costs: np.ndarray  # [E]
    end: int


def ctc_automata(targets: Tensor, target_lengths: Lengths, blank: int = 0) -> Automata:
    """CTC's alignments of `targets` [B, U]: labels may repeat, and a blank is needed only between equal ones."""
    return _batched([_ctc(labels, blank) for labels in _unpadded(targets, target_lengths)])


def hmm_automata(
    targets: Tensor,
    target_lengths: Lengths,
    costs: HmmCosts | None = None,
    *,
    silence: int | None = None,
    word_starts: Tensor | None = None,
) -> Automata:
    """Left-to-right HMMs with one state for each of `targets` [B, U].

    With the label `silence`, a pause may come before, between and after the words. `word_starts` [B, U] is true where a
    word begins; without it a sequence is one word.
    """
    sequences = _unpadded(targets, target_lengths)
    starts = torch.zeros_like(targets) if word_starts is None else word_starts
    if starts.shape != targets.shape:
        raise ValueError(f"word_starts must have the targets' shape, {list(targets.shape)}, not {list(starts.shape)}.")
    rows = zip(sequences, starts.bool().cpu().numpy(), strict=True)
    return _batched([_hmm(labels, row[: len(labels)], costs or HmmCosts(), silence) for labels, row in rows])


def staircase_automata(
    lengths: Lengths,
    *,
    with_loop: bool = False,
    max_skip: int | None = None,
    start_max_skip: int | None = None,
    end_max_skip: int | None = None,
) -> Automata:
    """The increasing sequences of the labels 0 to length - 1, or `with_loop` the non-decreasing ones, as in RETURNN.

    An edge climbs at most `max_skip` steps. `start_max_skip` replaces that limit for the first edge, and `end_max_skip`
    wherever the end is within that many steps.
    """
    for name, limit in {"max_skip": max_skip, "start_max_skip": start_max_skip, "end_max_skip": end_max_skip}.items():
        if limit is not None and limit < 1:
            raise ValueError(f"{name} must be at least 1, or None for no limit, not {limit}.")

    def reach(state: int, length: int) -> int:
        if state == 0 and start_max_skip is not None:
            return start_max_skip
        if end_max_skip is not None and length - state <= end_max_skip:
            return end_max_skip
        return length if max_skip is None else max_skip

    sizes = integers("lengths", lengths, _CPU)
    check_range("lengths", sizes, 2**31 - 1)
    return _batched([_staircase([reach(i, size) for i in range(size)], with_loop) for size in sizes.tolist()])


def loop_automata(batch_size: int, classes: int) -> Automata:
    """Every sequence of the labels 0 to classes - 1: one state, with a loop for each."""
    return _batched([_loop(np.arange(classes))] * batch_size)


def _ctc(labels: np.ndarray, blank: int) -> _Automaton:
    """State 2u stands on the blank after u labels, and state 2u + 1 on label u."""
    if (labels == blank).any():
        raise ValueError(f"The targets contain the blank, {blank}. Give the blank its own class.")
    if len(labels) == 0:
        return _loop(np.array([blank]))
    states = np.arange(2 * len(labels) + 1)
    positions = np.where(states % 2, states // 2, -1)
    emitted = np.append(labels, blank)[positions]
    direct = states[3:][emitted[3:] != emitted[1:-2]]  # labels that need no blank before them
    moves = [(states, 0, 0.0), (states[1:], 1, 0.0), (direct, 2, 0.0)]
    return _chain(emitted, positions, moves, final=states[-2:])


def _hmm(labels: np.ndarray, word_starts: np.ndarray, costs: HmmCosts, silence: int | None) -> _Automaton:
    """State 0 has emitted nothing yet. The others stand for the targets and the pauses among them, in order."""
    if len(labels) == 0:
        return _loop(np.array([] if silence is None else [silence], int), costs.silence_loop)
    boundaries = np.union1d(np.flatnonzero(word_starts), [0, len(labels)])
    positions = np.arange(len(labels))
    positions = np.append(-1, positions if silence is None else np.insert(positions, boundaries, -1))
    emitted = np.append(labels, 0 if silence is None else silence)[positions]
    speech, pauses = np.flatnonzero(positions >= 0), np.flatnonzero(positions < 0)[1:]
    word = np.searchsorted(boundaries, np.arange(len(labels)), side="right")
    moves = [
        (speech, 0, costs.loop),
        (speech, 1, costs.forward),
        (pauses[:-1] + 1, 2, costs.forward),  # past a pause
        (speech[2:][word[2:] == word[:-2]], 2, costs.skip),
        (pauses, 0, costs.silence_loop),
        (pauses, 1, costs.silence_entry),
    ]
    return _chain(emitted, positions, moves, final=np.append(speech[-1], pauses[-1:]))


def _chain(
    emitted: np.ndarray, positions: np.ndarray, moves: list[tuple[np.ndarray, int, float]], final: np.ndarray
) -> _Automaton:
    """States in a row; an edge emits the label of the state that it enters.

    A move is (states, how far back the edges into them begin, cost).
    """
    moves = [move for move in moves if move[2] != math.inf]
    empty = np.zeros(0, int)
    targets = np.concatenate([empty, *(states for states, _, _ in moves)])
    sources = np.concatenate([empty, *(states - distance for states, distance, _ in moves)])
    costs = np.concatenate([empty, *(np.full(len(states), cost) for states, _, cost in moves)])
    edges = np.stack([sources, targets, emitted[targets], positions[targets]])
    return _with_end(edges, costs, final, end=len(emitted))


def _with_end(edges: np.ndarray, costs: np.ndarray, final: np.ndarray, end: int) -> _Automaton:
    """Since there can be only one end state, each edge into a `final` state gets a copy that leads there."""
    last = np.isin(edges[1], final)
    ending = edges[:, last]
    ending[1] = end
    return _Automaton(np.hstack([edges, ending]), np.append(costs, costs[last]), end)


def _staircase(reach: list[int], with_loop: bool) -> _Automaton:
    """An edge from state i emits i. Those from state 0 may also emit any label that they climb over."""
    length = len(reach)
    edges: list[tuple[int, int, int]] = []
    for source, steps in enumerate(reach):
        if with_loop:
            edges.append((source, source, source))
        for target in range(source + 1, min(source + steps, length) + 1):
            first_labels = range(1, target + 1) if with_loop and target < length else range(target)
            edges.extend((source, target, label) for label in ([source] if source else first_labels))
    return _Automaton(np.array(edges, int).reshape(-1, 3).T[[0, 1, 2, 2]], np.zeros(len(edges)), end=length)


def _loop(labels: np.ndarray, cost: float = 0.0) -> _Automaton:
    zeros = np.zeros_like(labels)
    return _Automaton(np.stack([zeros, zeros, labels, zeros - 1]), np.full(len(labels), cost), end=0)


def _unpadded(targets: Tensor, target_lengths: Lengths) -> list[np.ndarray]:
    targets = integers("targets", targets, _CPU)
    if targets.dim() != 2:
        raise ValueError(f"targets must be padded to shape [B, U], not {list(targets.shape)}.")
    lengths = checked_lengths("target_lengths", target_lengths, targets)
    return [row[:length] for row, length in zip(targets.numpy(), lengths.tolist(), strict=True)]


def _batched(automata: Sequence[_Automaton]) -> Automata:
    """RETURNN wants state numbers that are unique across the batch."""
    sizes = np.array([automaton.end + 1 for automaton in automata], int)
    starts = sizes.cumsum() - sizes
    sequence = np.repeat(np.arange(len(automata)), [len(automaton.costs) for automaton in automata])
    sources, targets, labels, positions = np.hstack([np.zeros((4, 0), int), *(each.edges for each in automata)])
    check_range("The automata's labels", torch.from_numpy(labels), 2**31 - 1)
    edges = np.stack([sources + starts[sequence], targets + starts[sequence], labels, sequence])
    return Automata(
        edges=torch.from_numpy(edges).int(),
        weights=torch.from_numpy(np.concatenate([[], *(each.costs for each in automata)])).float(),
        start_end_states=torch.from_numpy(np.stack([starts, starts + sizes - 1])).int(),
        positions=torch.from_numpy(positions),
    )
