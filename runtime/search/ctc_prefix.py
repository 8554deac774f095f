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
from runtime.search.label_ngram import LabelNgram, append_label, end_sentence, jit_without_allocation, largest_gain

NONE = -1
_BLOCK = 64  # labels that are passed over together when none of them is likely enough

# Each label sequence that has ever been in the beam is one node of a tree, so equal prefixes are found by index.
NODE = np.dtype(
    [
        ("parent", np.int64),
        ("label", np.int64),
        ("first_child", np.int64),
        ("next_sibling", np.int64),
        ("slot", np.int64),  # place in the beam, or NONE
    ]
)

PREFIX = np.dtype(
    [
        ("score", np.float64),  # am + fused
        ("am", np.float64),  # log probability of all alignments
        ("am_blank", np.float64),  # ... of those that end in a blank
        ("am_label", np.float64),  # ... of those that end in the last label
        ("fused", np.float64),  # scaled sum of the LM, the prior and the length
        ("lm", np.float64),
        ("reach", np.float64),  # an upper bound on the score once the LM has seen another label
        ("node", np.int64),  # NONE for a new prefix, until it has survived its frame
        ("parent", np.int64),
        ("label", np.int64),
        ("context", np.int64),  # with `spelling`, the state of the LabelNgram
        ("spelling", np.int64),
    ],
)


class _Buffers(NamedTuple):
    tree: np.ndarray
    beam: np.ndarray
    next_beam: np.ndarray
    candidates: np.ndarray


class CtcPrefixSearch:
    def __init__(
        self,
        labels: int,
        pruning: Pruning,
        scales: Mapping[str, float],
        lm: LabelNgram | None = None,
        prior: np.ndarray | None = None,
    ) -> None:
        """`labels` does not count the blank. `prior` holds a log probability for each label."""
        self._pruning, self._lm, self._prior = pruning, lm, prior
        # The compiled loop takes the acoustic scale to be 1, and dividing by it keeps the order of hypotheses.
        self._lm_scale = scales["lm"] / scales["am"] if lm else 0.0
        self._threshold = pruning.threshold / scales["am"]
        self._rewards = np.full(labels, scales["length"] / scales["am"])
        if prior is not None:
            self._rewards += prior * (scales["prior"] / scales["am"])
        self(np.zeros((1, labels + 1)))  # compiles now, so that timings leave it out

    def __call__(self, log_probs: np.ndarray) -> list[Hypothesis]:
        """The hypotheses for one utterance, best first. `log_probs` is [T, V+1], with the blank last."""
        size, _, candidates = self._pruning
        frames = np.ascontiguousarray(log_probs, dtype=np.float32)
        tree, beam = np.empty(len(frames) * size + 1, NODE), np.zeros(size, PREFIX)
        buffers = _Buffers(tree, beam, np.empty_like(beam), np.empty(candidates, np.int64))
        count = _search(frames, frames.argmax(1), self._rewards, self._lm, self._lm_scale, self._threshold, buffers)
        return self._hypotheses(beam[:count], tree, len(frames))

    def _hypotheses(self, beam: np.ndarray, tree: np.ndarray, frames: int) -> list[Hypothesis]:
        """On a short utterance this takes as long as the search, so it makes few calls for each hypothesis."""
        buffer, lengths = np.empty(len(beam) * frames, np.int64), np.empty(len(beam), np.int64)
        joined = tuple(buffer[_write_labels(beam, tree, buffer, lengths) :].tolist())
        hypotheses, end = [], 0
        for length, am, lm in zip(lengths.tolist(), beam["am"].tolist(), beam["lm"].tolist(), strict=True):
            labels, end = joined[end : end + length], end + length
            scores = {"am": am, "length": float(length)}
            if self._lm:
                scores["lm"] = lm
            if self._prior is not None:
                scores["prior"] = float(self._prior[list(labels)].sum())
            hypotheses.append(Hypothesis(labels, scores))
        return hypotheses


@jit_without_allocation
def _search(
    log_probs: np.ndarray,
    best_classes: np.ndarray,
    rewards: np.ndarray,
    lm: LabelNgram | None,
    lm_scale: float,
    threshold: float,
    buffers: _Buffers,
) -> int:
    """Leaves the last beam in `buffers.beam`, best first, and returns its size. Each label adds its `rewards` [V]."""
    tree, beam, next_beam, candidates = buffers
    best_reward = -math.inf
    for reward in rewards:
        best_reward = max(best_reward, reward)
    _start(beam, tree, lm)
    count = nodes = len(beam[:1])  # for a literal 1, numba would compile each function below twice
    for time, frame in enumerate(log_probs):
        old = beam[:count]
        _keep_prefixes(old, tree, frame, next_beam)
        best_reach = _set_reach(old, lm, lm_scale)
        # Where a label is likelier than the blank, trying it first raises the score to beat, and few others remain.
        tried = int(best_classes[time] < len(rewards))
        candidates[0] = best_classes[time]
        count = _extend(old, tree, frame, candidates[:tried], rewards, lm, lm_scale, threshold, next_beam, count)
        floor = _score_to_beat(next_beam, count, threshold) - best_reach - best_reward
        found = _best_labels(frame[:-1], floor, candidates)
        count = _extend(old, tree, frame, candidates[tried:found], rewards, lm, lm_scale, threshold, next_beam, count)
        while count > 1 and next_beam[count - 1].score <= next_beam[0].score - threshold:
            count -= 1
        nodes = _adopt(next_beam[:count], beam, len(old), tree, nodes)
    if lm is not None:
        _end_sentences(beam[:count], lm, lm_scale, next_beam)
    return count


@jit_without_allocation
def _start(beam: np.ndarray, tree: np.ndarray, lm: LabelNgram | None) -> None:
    """Put the empty prefix into a beam of zeros."""
    root, empty = tree[0], beam[0]
    root.parent = root.label = root.first_child = root.next_sibling = NONE
    root.slot = 0
    empty.parent = empty.label = NONE
    empty.am_label = -math.inf
    if lm is not None:
        empty.context = lm.start_context


@jit_without_allocation
def _end_sentences(beam: np.ndarray, lm: LabelNgram, lm_scale: float, spare: np.ndarray) -> None:
    """Score the end of each sentence, and sort the beam again."""
    for slot, prefix in enumerate(beam):
        gain = end_sentence(lm, prefix.context, prefix.spelling)
        prefix.lm += gain
        prefix.score += lm_scale * gain if lm_scale else 0.0
        spare[_make_room(spare, slot, prefix.score)] = prefix
    for slot in range(len(beam)):
        beam[slot] = spare[slot]


@jit_without_allocation
def _keep_prefixes(beam: np.ndarray, tree: np.ndarray, frame: np.ndarray, next_beam: np.ndarray) -> None:
    """Carry each prefix over the frame: by a blank, by repeating its last label, or from its parent in the beam."""
    for slot, old in enumerate(beam):
        am_blank, am_label = old.am + frame[-1], old.am_label
        if old.parent != NONE:
            parent_slot = tree[old.parent].slot
            if parent_slot != NONE:
                am_label = _log_add(am_label, _am_before(beam[parent_slot], old.label))
            am_label += frame[old.label]
        am = _log_add(am_blank, am_label)
        place = _make_room(next_beam, slot, am + old.fused)
        next_beam[place] = old
        new = next_beam[place]
        new.score, new.am, new.am_blank, new.am_label = am + old.fused, am, am_blank, am_label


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
    to_beat = _score_to_beat(next_beam, count, threshold)
    for label in labels:
        gain = frame[label] + rewards[label]
        for old in beam:
            if old.reach + gain <= to_beat:
                continue
            context, spelling, lm_gain = 0, 0, 0.0
            if lm is not None:
                context, spelling, lm_gain = append_label(lm, old.context, old.spelling, label)
            am = _am_before(old, label) + frame[label]
            fused = old.fused + rewards[label] + lm_scale * lm_gain
            if am + fused <= to_beat:
                continue
            node = _find_child(tree, old.node, label)
            if node != NONE and tree[node].slot != NONE:
                continue  # _keep_prefixes has counted these alignments
            count = min(count + 1, len(next_beam))
            new = next_beam[_make_room(next_beam, count - 1, am + fused)]
            new.score, new.am, new.am_blank, new.am_label = am + fused, am, -math.inf, am
            new.node, new.parent, new.label = node, old.node, label
            new.fused, new.lm, new.context, new.spelling = fused, old.lm + lm_gain, context, spelling
            to_beat = _score_to_beat(next_beam, count, threshold)
    return count


@jit_without_allocation
def _am_before(prefix: np.record, label: int) -> float:
    """The alignments of `prefix` that `label` can follow as a new label: a double needs a blank in between."""
    return prefix.am_blank if label == prefix.label else prefix.am


@jit_without_allocation
def _set_reach(beam: np.ndarray, lm: LabelNgram | None, lm_scale: float) -> float:
    """Returns the highest."""
    best = -math.inf
    for prefix in beam:
        prefix.reach = prefix.score
        if lm is not None:
            prefix.reach += lm_scale * largest_gain(lm, prefix.spelling)
        best = max(best, prefix.reach)
    return best


@jit_without_allocation
def _score_to_beat(beam: np.ndarray, count: int, threshold: float) -> float:
    worst = beam[count - 1].score if count == len(beam) else -math.inf
    return max(worst, beam[0].score - threshold)


@jit_without_allocation
def _best_labels(log_probs: np.ndarray, floor: float, labels: np.ndarray) -> int:
    """Fill `labels` with the likeliest ones above `floor`, best first, and return their number."""
    count = 0
    for begin in range(0, len(log_probs), _BLOCK):
        block = log_probs[begin : begin + _BLOCK]
        if not _any_above(block, np.float32(floor)):
            continue
        for offset, log_prob in enumerate(block):
            if log_prob > floor:
                count = min(count + 1, len(labels))
                place = count - 1
                while place > 0 and log_probs[labels[place - 1]] < log_prob:
                    labels[place] = labels[place - 1]
                    place -= 1
                labels[place] = begin + offset
                if count == len(labels):
                    floor = log_probs[labels[-1]]
    return count


@jit_without_allocation
def _any_above(values: np.ndarray, floor: np.float32) -> bool:
    found = False
    for index in range(len(values)):  # with no early exit, this becomes a few vector instructions
        found |= values[index] >= floor
    return found


@jit_without_allocation
def _make_room(beam: np.ndarray, last: int, score: float) -> int:
    """The place for `score` in a beam sorted best first. Worse entries move down, over the one at `last`."""
    place = last
    while place > 0 and beam[place - 1].score < score:
        beam[place] = beam[place - 1]
        place -= 1
    return place


@jit_without_allocation
def _adopt(survivors: np.ndarray, beam: np.ndarray, count: int, tree: np.ndarray, nodes: int) -> int:
    """Replace the `count` prefixes of `beam`, giving new ones a node. Returns the number of nodes in use."""
    for prefix in beam[:count]:
        tree[prefix.node].slot = NONE
    for slot, prefix in enumerate(survivors):
        if prefix.node == NONE:
            node, parent = tree[nodes], tree[prefix.parent]
            node.parent, node.label = prefix.parent, prefix.label
            node.first_child, node.next_sibling = NONE, parent.first_child
            prefix.node = parent.first_child = nodes
            nodes += 1
        tree[prefix.node].slot = slot
        beam[slot] = prefix
    return nodes


@jit_without_allocation
def _find_child(tree: np.ndarray, node: int, label: int) -> int:
    child = tree[node].first_child
    while child != NONE and tree[child].label != label:
        child = tree[child].next_sibling
    return child


@jit_without_allocation
def _write_labels(beam: np.ndarray, tree: np.ndarray, labels: np.ndarray, lengths: np.ndarray) -> int:
    """Write the labels of one prefix after another into the end of `labels`, and return where they begin."""
    begin = len(labels)
    for slot in range(len(beam) - 1, -1, -1):
        node, end = beam[slot].node, begin
        while tree[node].parent != NONE:
            begin -= 1
            labels[begin], node = tree[node].label, tree[node].parent
        lengths[slot] = end - begin
    return begin


@jit_without_allocation
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    if low <= high - 20.0:  # adds less than 3e-9; also true where both are -inf
        return high
    ratio = np.exp(np.float32(low - high))
    if ratio < 5e-3:  # nearly always, as outputs are peaky; the series is then off by less than 5e-8
        return high + ratio * (1.0 - 0.5 * ratio)
    return high + math.log(1.0 + ratio)
