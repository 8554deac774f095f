"""CTC prefix beam search, compiled, with an n-gram LM, a label prior and a length reward.

It keeps the same hypotheses as the general search in `time_sync`. It is fast because it hardly ever builds a
hypothesis that would be pruned: prefixes first take the frame without a new label, which fills the beam and sets the
score to beat, and a new label is looked at only if it could beat that score with a perfect LM.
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
from runtime.search.trace import NO_TRACE, NONE, Trace

PREFIX = np.dtype(
    [
        *PREFIX_FIELDS,
        ("am_blank", np.float64),  # log probability of the alignments that end in a blank
        ("am_label", np.float64),  # ... of those that end in the last label
    ],
)


class _Buffers(NamedTuple):
    tree: np.ndarray
    beam: np.ndarray
    next_beam: np.ndarray
    candidates: np.ndarray


class CtcPrefixSearch(PrefixSearch):
    def __init__(
        self,
        labels: int,
        pruning: Pruning,
        scales: Mapping[str, float],
        lm: LabelNgram | None = None,
        prior: np.ndarray | None = None,
    ) -> None:
        """`labels` does not count the blank. `prior` holds a log probability for each label."""
        super().__init__(labels, pruning, scales, lm, prior)
        self(np.zeros((1, labels + 1)))  # compiles now, so that timings leave it out

    def __call__(self, log_probs: np.ndarray, trace: Trace = NO_TRACE) -> list[Hypothesis]:
        """The hypotheses for one utterance, best first. `log_probs` is [T, V+1], with the blank last."""
        size, _, candidates = self._pruning
        frames = np.ascontiguousarray(log_probs, dtype=np.float32)
        tree, beam = np.empty(len(frames) * size + 1, NODE), np.zeros(size, PREFIX)
        buffers = _Buffers(tree, beam, np.empty_like(beam), np.empty(candidates, np.int64))
        fused = self._rewards, self._lm, self._lm_scale
        count = _search(frames, frames.argmax(1), *fused, self._threshold, buffers, trace)
        return self._hypotheses(beam[:count], tree, len(frames))


@jit_without_allocation
def _search(
    log_probs: np.ndarray,
    best_classes: np.ndarray,
    rewards: np.ndarray,
    lm: LabelNgram | None,
    lm_scale: float,
    threshold: float,
    buffers: _Buffers,
    trace: Trace,
) -> int:
    """Leaves the last beam in `buffers.beam`, best first, and returns its size. Each label adds its `rewards` [V]."""
    tree, beam, next_beam, candidates = buffers
    best_reward = -math.inf
    for reward in rewards:
        best_reward = max(best_reward, reward)
    start_beam(beam, tree, lm)
    beam[0].am_label = -math.inf
    count = nodes = len(beam[:1])  # for a literal 1, numba would compile each function below twice
    for time, frame in enumerate(log_probs):
        old = beam[:count]
        _keep_prefixes(old, tree, frame, next_beam)
        best_reach = set_reach(old, lm, lm_scale)
        # Where a label is likelier than the blank, trying it first raises the score to beat, and few others remain.
        tried = int(best_classes[time] < len(rewards))
        candidates[0] = best_classes[time]
        count = _extend(old, tree, frame, candidates[:tried], rewards, lm, lm_scale, threshold, next_beam, count)
        floor = score_to_beat(next_beam, count, threshold) - best_reach - best_reward
        found = best_labels(frame[:-1], floor, candidates)
        count = _extend(old, tree, frame, candidates[tried:found], rewards, lm, lm_scale, threshold, next_beam, count)
        count = within_threshold(next_beam, count, threshold)
        if len(trace.heads):
            _describe_beam(old, tree, frame, time, next_beam[:count], trace)
            count = recombine(trace, time, next_beam[:count])
        nodes = adopt(next_beam[:count], beam, len(old), tree, nodes)
    if lm is not None:
        end_sentences(beam[:count], lm, lm_scale, next_beam)
    return count


@jit_without_allocation
def _keep_prefixes(beam: np.ndarray, tree: np.ndarray, frame: np.ndarray, next_beam: np.ndarray) -> None:
    """Carry each prefix over the frame: by a blank, by repeating its last label, or from its parent in the beam."""
    for slot, old in enumerate(beam):
        am_blank, am_label = old.am + frame[-1], old.am_label
        if old.parent != NONE:
            parent_slot = tree[old.parent].slot
            if parent_slot != NONE:
                am_label = log_add(am_label, _am_before(beam[parent_slot], old.label))
            am_label += frame[old.label]
        new = next_beam[carry_over(old, log_add(am_blank, am_label), next_beam, slot)]
        new.am_blank, new.am_label = am_blank, am_label


@jit_without_allocation
def _extend(
    beam: np.ndarray,
    tree: np.ndarray,
    frame: np.ndarray,
    labels: np.ndarray,
    rewards: np.ndarray,
    lm: LabelNgram | None,
    lm_scale: float,
    threshold: float,
    next_beam: np.ndarray,
    count: int,
) -> int:
    """Insert the new prefixes that are good enough among the `count` of `next_beam`, and return its new count."""
    to_beat = score_to_beat(next_beam, count, threshold)
    for label in labels:
        gain = frame[label] + rewards[label]
        for old in beam:
            if old.reach + gain <= to_beat:
                continue
            am = _am_before(old, label) + frame[label]
            place = insert_child(old, label, am, rewards[label], lm, lm_scale, to_beat, tree, next_beam, count)
            if place != NONE:
                next_beam[place].am_blank, next_beam[place].am_label = -math.inf, am
                count = min(count + 1, len(next_beam))
                to_beat = score_to_beat(next_beam, count, threshold)
    return count


@jit_without_allocation
def _describe_beam(
    beam: np.ndarray, tree: np.ndarray, frame: np.ndarray, time: int, next_beam: np.ndarray, trace: Trace
) -> None:
    for slot, prefix in enumerate(next_beam):
        noted = trace.beam[slot]
        describe(prefix, tree, noted)
        if noted.parent_slot != NONE:
            noted.am = _am_before(beam[noted.parent_slot], prefix.label) + frame[prefix.label]
            noted.frame, noted.score = time, noted.am + prefix.fused


@jit_without_allocation
def _am_before(prefix: np.record, label: int) -> float:
    """The alignments of `prefix` that `label` can follow as a new label: a double needs a blank in between."""
    return prefix.am_blank if label == prefix.label else prefix.am
