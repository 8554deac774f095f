"""Beam search of a transducer with a stateless predictor, compiled, with an n-gram, the internal LM and a prior.

It keeps the same hypotheses as the general search in `time_sync`, and prunes as `ctc_prefix` does: prefixes first take
a blank, which sets the score to beat, and a label is looked at only if it could beat that. Prefixes that are at the
same frame and end in the same labels share one run of the joint network.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.search.label_ngram import LabelNgram, jit_without_allocation
from runtime.search.prefix_beam import (
    NODE,
    PREFIX_FIELDS,
    PrefixSearch,
    adopt,
    best_labels,
    carry_over,
    describe,
    end_sentences,
    insert_child,
    log_add,
    recombine,
    score_to_beat,
    set_reach,
    start_beam,
    within_threshold,
)
from runtime.search.stateless_transducer import Scratch, Weights, join, log_softmax, new_rows, new_scratch, predict
from runtime.search.trace import NO_TRACE, NONE, Trace

PREFIX = np.dtype(
    [
        *PREFIX_FIELDS,
        ("ilm", np.float64),
        ("length", np.int64),
        ("state", np.int64),  # its row of the predictor's outputs; NONE for a new prefix
        ("row", np.int64),  # its row of this step's log probabilities; NONE once it has seen its last frame
    ]
)


class _Settings(NamedTuple):
    monotonic: bool
    max_labels: int
    threshold: float
    rewards: np.ndarray  # [V]: what each label adds to the score
    best_reward: float
    lm_scale: float
    has_ilm: bool
    ilm_scale: float


class _Buffers(NamedTuple):
    tree: np.ndarray
    beam: np.ndarray  # [K]
    next_beam: np.ndarray
    candidates: np.ndarray
    scratch: Scratch
    log_probs: np.ndarray  # [K, V+1], by a prefix's `row`
    predictions: np.ndarray  # [K, J], by its `state`, as are the others
    ilm_log_probs: np.ndarray  # [K, V]
    best_ilm_gains: np.ndarray  # [K], scaled
    state_is_taken: np.ndarray  # [K]


class TransducerPrefixSearch(PrefixSearch):
    def __init__(
        self,
        weights: Weights,
        monotonic: bool,
        pruning: Pruning,
        scales: Mapping[str, float],
        lm: LabelNgram | None = None,
        prior: np.ndarray | None = None,
    ) -> None:
        """The internal LM is scored if `scales` names "ilm"."""
        super().__init__(weights.classes - 1, pruning, scales, lm, prior)
        self._weights = weights
        self._settings = _Settings(
            monotonic=monotonic,
            max_labels=0,
            threshold=self._threshold,
            rewards=self._rewards,
            best_reward=float(self._rewards.max()),
            lm_scale=self._lm_scale,
            has_ilm="ilm" in scales,
            ilm_scale=scales.get("ilm", 0.0) / scales["am"],
        )
        self(new_rows(0, weights.silent_frame), 0)  # compiles now, so that timings leave it out

    def __call__(self, frames: np.ndarray, max_labels: int, trace: Trace = NO_TRACE) -> list[Hypothesis]:
        """The hypotheses for the projected `frames` [T, J] of one utterance, best first."""
        weights, (size, _, candidates) = self._weights, self._pruning
        steps = len(frames) if self._settings.monotonic else len(frames) + max_labels
        buffers = _Buffers(
            tree=np.empty(steps * size + 1, NODE),
            beam=np.zeros(size, PREFIX),
            next_beam=np.empty(size, PREFIX),
            candidates=np.empty(candidates, np.int64),
            scratch=new_scratch(weights),
            log_probs=new_rows(size, weights.joint_output),
            predictions=new_rows(size, weights.label_projection),
            ilm_log_probs=new_rows(size, weights.joint_output),
            best_ilm_gains=np.zeros(size),
            state_is_taken=np.empty(size, bool),
        )
        count = _search(frames, weights, self._lm, self._settings._replace(max_labels=max_labels), buffers, trace)
        hypotheses = self._hypotheses(buffers.beam[:count], buffers.tree, max_labels)
        if self._settings.has_ilm:
            for hypothesis, ilm in zip(hypotheses, buffers.beam["ilm"][:count].tolist(), strict=True):
                hypothesis.scores["ilm"] = ilm
        return hypotheses


@jit_without_allocation
def _search(
    frames: np.ndarray,
    weights: Weights,
    lm: LabelNgram | None,
    settings: _Settings,
    buffers: _Buffers,
    trace: Trace,
) -> int:
    """Leaves the last beam in `buffers.beam`, best first, and returns its size."""
    tree, beam, next_beam = buffers.tree, buffers.beam, buffers.next_beam
    start_beam(beam, tree, lm)
    beam[0].state = NONE
    count = nodes = len(beam[:1])  # for a literal 1, numba would compile each function below twice
    for step in range(len(frames) + settings.max_labels):
        old = beam[:count]
        _predict_for_new_prefixes(old, weights, settings, buffers)
        if _join(old, frames, step, weights, settings, buffers) == 0:
            break
        _take_blanks(old, weights.classes - 1, buffers)
        set_reach(old, lm, settings.lm_scale)
        for prefix in old:
            if prefix.row != NONE and prefix.length < settings.max_labels:
                count = _extend(prefix, lm, settings, buffers, count)
        count = within_threshold(next_beam, count, settings.threshold)
        if len(trace.heads):
            _describe_beam(count, step, settings, buffers, trace)
            count = recombine(trace, step, next_beam[:count])
        nodes = adopt(next_beam[:count], beam, len(old), tree, nodes)
    if lm is not None:
        end_sentences(beam[:count], lm, settings.lm_scale, next_beam)
    return count


@jit_without_allocation
def _predict_for_new_prefixes(beam: np.ndarray, weights: Weights, settings: _Settings, buffers: _Buffers) -> None:
    """Give each a state that a pruned prefix has left."""
    is_taken, scratch = buffers.state_is_taken, buffers.scratch
    for state in range(len(is_taken)):
        is_taken[state] = False
    for prefix in beam:
        if prefix.state != NONE:
            is_taken[prefix.state] = True
    state = 0
    for prefix in beam:
        if prefix.state != NONE:
            continue
        while is_taken[state]:
            state += 1
        prefix.state, is_taken[state] = state, True
        _write_last_labels(buffers.tree, prefix.node, weights.classes - 1, scratch.last_labels)
        predict(weights, scratch, buffers.predictions[state])
        if settings.has_ilm:
            join(weights, scratch, weights.silent_frame, buffers.predictions[state], buffers.ilm_log_probs[state])
            label_log_probs = buffers.ilm_log_probs[state, : weights.classes - 1]
            log_softmax(label_log_probs)
            best_gain = -math.inf
            for log_prob in label_log_probs:
                best_gain = max(best_gain, settings.ilm_scale * log_prob)
            buffers.best_ilm_gains[state] = best_gain


@jit_without_allocation
def _write_last_labels(tree: np.ndarray, node: int, start: int, last_labels: np.ndarray) -> None:
    for place in range(len(last_labels)):
        if tree[node].parent == NONE:
            last_labels[place] = start
        else:
            last_labels[place], node = tree[node].label, tree[node].parent


@jit_without_allocation
def _join(
    beam: np.ndarray, frames: np.ndarray, step: int, weights: Weights, settings: _Settings, buffers: _Buffers
) -> int:
    """Set the `row` of each prefix, fill those rows of `buffers.log_probs`, and return their number."""
    rows = 0
    for slot, prefix in enumerate(beam):
        prefix.row = NONE
        time = step if settings.monotonic else step - prefix.length
        if time >= len(frames):
            continue
        for other in beam[:slot]:
            same_frame = settings.monotonic or other.length == prefix.length
            if same_frame and _end_alike(buffers.tree, prefix.node, other.node, len(weights.mixed)):
                prefix.row = other.row
                break
        if prefix.row == NONE:
            join(weights, buffers.scratch, frames[time], buffers.predictions[prefix.state], buffers.log_probs[rows])
            log_softmax(buffers.log_probs[rows, : weights.classes])
            prefix.row = rows
            rows += 1
    return rows


@jit_without_allocation
def _end_alike(tree: np.ndarray, node: int, other: int, context: int) -> bool:
    """Whether two different prefixes share their last `context` labels. At most one of them reaches the root."""
    for _ in range(context):
        if tree[node].label != tree[other].label:
            return False
        node, other = tree[node].parent, tree[other].parent
    return True


@jit_without_allocation
def _take_blanks(beam: np.ndarray, blank: int, buffers: _Buffers) -> None:
    """Carry each prefix into the next beam: by a blank, or by its last label from its parent in the beam.

    One that has seen its last frame waits for the others at no cost.
    """
    log_probs, next_beam = buffers.log_probs, buffers.next_beam
    for slot, old in enumerate(beam):
        am = old.am if old.row == NONE else old.am + log_probs[old.row, blank]
        parent_slot = NONE if old.parent == NONE else buffers.tree[old.parent].slot
        if parent_slot != NONE and beam[parent_slot].row != NONE:
            parent = beam[parent_slot]
            am = log_add(am, parent.am + log_probs[parent.row, old.label])
        carry_over(old, am, next_beam, slot)


@jit_without_allocation
def _describe_beam(count: int, step: int, settings: _Settings, buffers: _Buffers, trace: Trace) -> None:
    for slot, prefix in enumerate(buffers.next_beam[:count]):
        noted = trace.beam[slot]
        describe(prefix, buffers.tree, noted)
        noted.am, noted.ilm = -math.inf, prefix.ilm
        if noted.parent_slot != NONE and buffers.beam[noted.parent_slot].row != NONE:
            parent = buffers.beam[noted.parent_slot]
            noted.am = parent.am + buffers.log_probs[parent.row, prefix.label]
            noted.frame = step if settings.monotonic else step - parent.length
            noted.score = noted.am + prefix.fused


@jit_without_allocation
def _extend(old: np.record, lm: LabelNgram | None, settings: _Settings, buffers: _Buffers, count: int) -> int:
    """Insert the children of `old` that are good enough among the `count` of the next beam; return its new count."""
    tree, next_beam, rewards = buffers.tree, buffers.next_beam, settings.rewards
    log_probs = buffers.log_probs[old.row, : len(rewards)]
    to_beat = score_to_beat(next_beam, count, settings.threshold)
    floor = to_beat - old.reach - settings.best_reward - buffers.best_ilm_gains[old.state]
    for label in buffers.candidates[: best_labels(log_probs, floor, buffers.candidates)]:
        ilm_gain = float(buffers.ilm_log_probs[old.state, label]) if settings.has_ilm else 0.0
        reward = rewards[label] + settings.ilm_scale * ilm_gain
        if old.reach + log_probs[label] + reward <= to_beat:
            continue
        am = old.am + log_probs[label]
        place = insert_child(old, label, am, reward, lm, settings.lm_scale, to_beat, tree, next_beam, count)
        if place != NONE:
            new = next_beam[place]
            new.length, new.state, new.ilm = old.length + 1, NONE, old.ilm + ilm_gain
            count = min(count + 1, len(next_beam))
            to_beat = score_to_beat(next_beam, count, settings.threshold)
    return count
