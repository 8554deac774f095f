"""What the compiled beam searches share: a sorted beam of prefixes, the tree of their labels, and what is fused."""

import math
from collections.abc import Mapping

import numpy as np

from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.search.label_ngram import LabelNgram, append_label, end_sentence, jit_without_allocation, largest_gain
from runtime.search.trace import NONE, Trace, note_step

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

# Each search adds fields of its own.
PREFIX_FIELDS = [
    ("score", np.float64),  # am + fused
    ("am", np.float64),  # log probability of all alignments
    ("fused", np.float64),  # scaled sum of the other scores
    ("lm", np.float64),
    ("reach", np.float64),  # an upper bound on the score once the LM has seen another label
    ("node", np.int64),  # NONE for a new prefix, until it has survived its step
    ("parent", np.int64),
    ("label", np.int64),
    ("context", np.int64),  # with `spelling`, the state of the LabelNgram
    ("spelling", np.int64),
]


class PrefixSearch:
    def __init__(
        self,
        labels: int,
        pruning: Pruning,
        scales: Mapping[str, float],
        lm: LabelNgram | None,
        prior: np.ndarray | None,
    ) -> None:
        self._pruning, self._lm, self._prior = pruning, lm, prior
        # The compiled loop takes the acoustic scale to be 1, and dividing by it keeps the order of hypotheses.
        self._lm_scale = scales["lm"] / scales["am"] if lm else 0.0
        self._threshold = pruning.threshold / scales["am"]
        self._rewards = np.full(labels, scales["length"] / scales["am"])
        if prior is not None:
            self._rewards += prior * (scales["prior"] / scales["am"])

    def _hypotheses(self, beam: np.ndarray, tree: np.ndarray, max_labels: int) -> list[Hypothesis]:
        """On a short utterance this takes as long as the search, so it makes few calls for each hypothesis."""
        buffer, lengths = np.empty(len(beam) * max_labels, np.int64), np.empty(len(beam), np.int64)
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
def start_beam(beam: np.ndarray, tree: np.ndarray, lm: LabelNgram | None) -> None:
    """Put the empty prefix into a beam of zeros."""
    root, empty = tree[0], beam[0]
    root.parent = root.label = root.first_child = root.next_sibling = NONE
    root.slot = 0
    empty.parent = empty.label = NONE
    if lm is not None:
        empty.context = lm.start_context


@jit_without_allocation
def end_sentences(beam: np.ndarray, lm: LabelNgram, lm_scale: float, spare: np.ndarray) -> None:
    """Score the end of each sentence, and sort the beam again."""
    for slot, prefix in enumerate(beam):
        gain = end_sentence(lm, prefix.context, prefix.spelling)
        prefix.lm += gain
        prefix.score += lm_scale * gain if lm_scale else 0.0
        spare[_make_room(spare, slot, prefix.score)] = prefix
    for slot in range(len(beam)):
        beam[slot] = spare[slot]


@jit_without_allocation
def set_reach(beam: np.ndarray, lm: LabelNgram | None, lm_scale: float) -> float:
    """Returns the highest."""
    best = -math.inf
    for prefix in beam:
        prefix.reach = prefix.score
        if lm is not None:
            prefix.reach += lm_scale * largest_gain(lm, prefix.spelling)
        best = max(best, prefix.reach)
    return best


@jit_without_allocation
def score_to_beat(beam: np.ndarray, count: int, threshold: float) -> float:
    worst = beam[count - 1].score if count == len(beam) else -math.inf
    return max(worst, beam[0].score - threshold)


@jit_without_allocation
def best_labels(log_probs: np.ndarray, floor: float, labels: np.ndarray) -> int:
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
def carry_over(old: np.record, am: float, next_beam: np.ndarray, count: int) -> int:
    """Insert `old` with a new `am` among the `count` of `next_beam`, and return its place."""
    place = _make_room(next_beam, count, am + old.fused)
    next_beam[place] = old
    next_beam[place].score, next_beam[place].am = am + old.fused, am
    return place


@jit_without_allocation
def insert_child(
    old: np.record,
    label: int,
    am: float,
    reward: float,
    lm: LabelNgram | None,
    lm_scale: float,
    to_beat: float,
    tree: np.ndarray,
    next_beam: np.ndarray,
    count: int,
) -> int:
    """Insert `old` with one more `label` among the `count` of `next_beam`. A full beam loses its worst prefix.

    `am` is the child's, and `reward` what the label adds to `fused` apart from the LM. Returns the child's place, where
    the search must fill in its own fields, or NONE if the child is pruned or in the beam already.
    """
    context, spelling, lm_gain = 0, 0, 0.0
    if lm is not None:
        context, spelling, lm_gain = append_label(lm, old.context, old.spelling, label)
    fused = old.fused + reward + lm_scale * lm_gain
    if am + fused <= to_beat:
        return NONE
    node = _find_child(tree, old.node, label)
    if node != NONE and tree[node].slot != NONE:
        return NONE  # these alignments were counted when it was carried over
    place = _make_room(next_beam, min(count, len(next_beam) - 1), am + fused)
    new = next_beam[place]
    new.score, new.am, new.fused = am + fused, am, fused
    new.node, new.parent, new.label = node, old.node, label
    new.lm, new.context, new.spelling = old.lm + lm_gain, context, spelling
    return place


@jit_without_allocation
def _make_room(beam: np.ndarray, last: int, score: float) -> int:
    """The place for `score` in a beam sorted best first. Worse entries move down, over the one at `last`."""
    place = last
    while place > 0 and beam[place - 1].score < score:
        beam[place] = beam[place - 1]
        place -= 1
    return place


@jit_without_allocation
def adopt(survivors: np.ndarray, beam: np.ndarray, count: int, tree: np.ndarray, nodes: int) -> int:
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
def describe(prefix: np.record, tree: np.ndarray, noted: np.record) -> None:
    """Begin to fill in a hypothesis of a trace, for a prefix that has yet to be adopted."""
    noted.label, noted.context, noted.lm, noted.total_am = prefix.label, prefix.context, prefix.lm, prefix.am
    noted.slot = NONE if prefix.node == NONE else tree[prefix.node].slot
    noted.parent_slot = NONE if prefix.parent == NONE else tree[prefix.parent].slot


@jit_without_allocation
def recombine(trace: Trace, step: int, beam: np.ndarray) -> int:
    """Drop the prefixes of a described `beam` that join others. Returns how many remain."""
    note_step(trace, step, len(beam))
    count = 0
    for slot in range(len(beam)):
        head, trace.heads[slot] = trace.heads[slot], NONE
        if head != NONE:
            beam[count], trace.heads[count] = beam[slot], head
            count += 1
    return count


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
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    if low <= high - 20.0:  # adds less than 3e-9; also true where both are -inf
        return high
    ratio = np.exp(np.float32(low - high))
    if ratio < 5e-3:  # nearly always, as outputs are peaky; the series is then off by less than 5e-8
        return high + ratio * (1.0 - 0.5 * ratio)
    return high + math.log(1.0 + ratio)


@jit_without_allocation
def within_threshold(beam: np.ndarray, count: int, threshold: float) -> int:
    """How many of the first `count` prefixes are close enough to the best."""
    while count > 1 and beam[count - 1].score <= beam[0].score - threshold:
        count -= 1
    return count
