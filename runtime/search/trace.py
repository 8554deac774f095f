"""What a beam search notes for a lattice: when each label arrived, and which hypotheses were recombined.

A beam fills up with variants of words that lie far back, and then has no room for doubts about the present one. So
where two hypotheses end the same words at the same frame, the worse one leaves the beam and is noted as another way to
reach the better. All searches along the alignment share this: after each step they describe their beam in
`trace.beam`, call `note_step`, and drop the hypotheses whose head has become NONE.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.jit import jit

NONE = -1
ROOT = 0  # the arrival that stands for the empty hypothesis

_STEPS_BACK = 8  # where labels take no frame, hypotheses reach a frame as many steps apart as their lengths differ
_LEAST_GAP = 1e-4  # the loser of a tie must still lose once scores have been rounded

_COMMON = [
    ("label", np.int64),
    ("frame", np.int64),
    ("context", np.int64),  # the state of an n-gram
    ("am", np.float64),  # of the alignments that emit the label in this very step
    ("score", np.float64),  # that, with the other scores
    ("lm", np.float64),
    ("ilm", np.float64),
]
HYPOTHESIS = np.dtype(
    [
        *_COMMON,
        ("total_am", np.float64),  # of all its alignments; -inf for a slot that is not in use
        ("slot", np.int64),  # before the step; NONE for a new hypothesis
        ("parent_slot", np.int64),  # before the step, of its labels without the last; NONE if they were not there
    ]
)
ARRIVAL = np.dtype(
    [
        *_COMMON,
        ("step", np.int64),
        ("previous", np.int64),  # the arrival of the label before
        ("head", np.int64),  # of its hypothesis after the step: itself, if it brought most of the probability
        ("joins", np.int64),  # the arrival that it was recombined with, or NONE
        ("am_shift", np.float64),  # makes its `am` comparable with that arrival's
    ]
)


class Recombination(NamedTuple):
    """Hypotheses are recombined at a word boundary, if they agree in an n-gram's state and in these."""

    words: int  # the last words
    labels: int  # the last labels
    ends_word: np.ndarray  # [V]
    begins_word: np.ndarray  # [V]: of the labels that do not also end it

    @classmethod
    def of(cls, spellings: Sequence[str], words: int, labels: int) -> "Recombination":
        ends = np.array([spelling.endswith(" ") for spelling in spellings])
        return cls(words, labels, ends, np.array([spelling.startswith(" ") for spelling in spellings]) & ~ends)


class Trace(NamedTuple):
    """Of one utterance."""

    rule: Recombination
    beam: np.ndarray  # [K] of HYPOTHESIS
    heads: np.ndarray  # [K]: the arrival of each hypothesis's last label, or NONE
    old_heads: np.ndarray  # [K]
    order: np.ndarray  # [K]: the slots at which a label has arrived in this step, best first
    arrivals: np.ndarray  # of ARRIVAL, in the order of the steps
    used: np.ndarray  # [1]: how many there are


def new_trace(rule: Recombination, size: int, steps: int) -> Trace:
    """For a beam whose first slot holds the empty hypothesis."""
    arrivals, heads = np.zeros(steps * size + 1, ARRIVAL), np.full(size, NONE)
    for field in ("label", "frame", "step", "previous", "joins"):
        arrivals[field][ROOT] = NONE
    heads[:1] = ROOT
    return Trace(rule, np.zeros(size, HYPOTHESIS), heads, heads.copy(), heads.copy(), arrivals, np.ones(1, np.int64))


# For a compiled search without lattices. With None in its place, numba would compile each search twice.
NO_TRACE = new_trace(Recombination.of([" "], 0, 0), size=0, steps=0)


@jit(_nrt=False)
def note_step(trace: Trace, step: int, count: int) -> None:
    """Set `trace.heads` for the first `count` hypotheses of `trace.beam`.

    A hypothesis is often in the beam before its last label is heard, and gathers alignments for several steps. Its
    head moves to an arrival that outweighs all those before, which gives the label its time.
    """
    heads, first_new = trace.heads, trace.used[0]
    for slot in range(len(heads)):
        trace.old_heads[slot], heads[slot] = heads[slot], NONE
    arriving = 0
    for slot in range(count):
        hypothesis = trace.beam[slot]
        if hypothesis.total_am == -math.inf:
            continue
        if hypothesis.slot != NONE:
            heads[slot] = trace.old_heads[hypothesis.slot]
        if hypothesis.parent_slot != NONE and hypothesis.am > -math.inf:
            place, arriving = arriving, arriving + 1  # no result may depend on how a search orders its beam
            while place > 0 and trace.beam[trace.order[place - 1]].score < hypothesis.score:
                trace.order[place] = trace.order[place - 1]
                place -= 1
            trace.order[place] = slot
    for slot in trace.order[:arriving]:
        hypothesis = trace.beam[slot]
        if hypothesis.slot == NONE or hypothesis.am > hypothesis.total_am - math.log(2.0):
            heads[slot] = trace.used[0]
        new = trace.arrivals[trace.used[0]]
        new.label, new.frame, new.context = hypothesis.label, hypothesis.frame, hypothesis.context
        new.am, new.score, new.lm, new.ilm = hypothesis.am, hypothesis.score, hypothesis.lm, hypothesis.ilm
        new.step, new.previous, new.head, new.joins = step, trace.old_heads[hypothesis.parent_slot], heads[slot], NONE
        trace.used[0] += 1
    for index in range(first_new, trace.used[0]):
        label = trace.arrivals[index].label
        if trace.rule.ends_word[label] or trace.rule.begins_word[label]:
            _recombine(trace, index)


@jit(_nrt=False)
def _recombine(trace: Trace, index: int) -> None:
    """Compare an arrival with the earlier ones at its frame."""
    arrivals = trace.arrivals
    new = arrivals[index]
    for other in range(index - 1, ROOT, -1):
        old = arrivals[other]
        if new.joins != NONE or old.step < max(new.frame, new.step - _STEPS_BACK):
            return
        if old.frame != new.frame or old.context != new.context or old.joins != NONE:
            continue
        if _end_alike(trace, index, other) and not _descends(arrivals, index, old.head):
            if new.score > old.score:
                _join(trace, other, index)
            else:
                _join(trace, index, other)


@jit(_nrt=False)
def _join(trace: Trace, loser: int, winner: int) -> None:
    """Unless most of the loser's probability has arrived at other frames, or the winner has been pruned since."""
    arrivals, heads = trace.arrivals, trace.heads
    worse, better = arrivals[loser], arrivals[winner]
    goes_on = False
    for head in heads:
        goes_on |= _descends(arrivals, head, better.head) and not _descends(arrivals, head, loser)
    if worse.head != loser or not goes_on:
        return
    worse.joins = better.head
    worse.am_shift = arrivals[better.head].am - better.am - max(_LEAST_GAP - (better.score - worse.score), 0.0)
    for slot in range(len(heads)):
        if _descends(arrivals, heads[slot], loser):
            heads[slot] = NONE


@jit(_nrt=False)
def _descends(arrivals: np.ndarray, index: int, ancestor: int) -> bool:
    while index > ancestor:
        index = arrivals[index].previous
    return index == ancestor


@jit(_nrt=False)
def _end_alike(trace: Trace, one: int, other: int) -> bool:
    """Whether two arrivals at word boundaries follow the same words and labels, as far back as the rule asks."""
    arrivals, rule = trace.arrivals, trace.rule
    words = labels = 0
    while True:
        label, other_label = arrivals[one].label, arrivals[other].label
        if labels and (one == ROOT or rule.ends_word[label]) and (other == ROOT or rule.ends_word[other_label]):
            words += 1
        if words >= rule.words and labels >= rule.labels:
            return True
        if label != other_label or one == ROOT:
            return False
        if labels and rule.begins_word[label]:
            words += 1
        labels, one, other = labels + 1, arrivals[one].previous, arrivals[other].previous
