"""Aligns one hypothesis with its reference as NIST's sclite does, whatever markup they have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.scoring.edits import (
    CORRECT,
    DELETION,
    EMPTY_CHOICE_COST,
    GAP_COST,
    INSERTION,
    OPTIONAL_GAP_COST,
    SUBSTITUTION,
    SUBSTITUTION_COST,
    Alternatives,
    Edit,
    OptionalWord,
    Token,
    check_size,
)
from runtime.scoring.markup import is_plain
from runtime.scoring.networks import align_networks

MAX_CELLS = 10**9  # reference length times hypothesis length; a cell takes a byte

_SUBSTITUTION_COST = np.float32(SUBSTITUTION_COST)
_GAP_COST = np.float32(GAP_COST)
_OPTIONAL_DELETION_COST = np.float32(OPTIONAL_GAP_COST)
_EMPTY_CHOICE_COST = np.float32(EMPTY_CHOICE_COST)
_PAIR, _INSERT, _DELETE = np.arange(3, dtype=np.uint8)


def align(reference: Sequence[Token], hypothesis: Sequence[Token]) -> list[Edit]:
    if not is_plain(hypothesis):
        return align_networks(reference, hypothesis)
    check_size(len(reference), len(hypothesis), MAX_CELLS)
    return _Aligner(hypothesis).align(reference)


@dataclass
class _Step:
    """How the best paths arrive at one reference word, for each count of hypothesis words used up."""

    word: str  # empty for an empty choice
    optional: bool
    moves: np.ndarray  # [len(hypothesis) + 1]


@dataclass
class _Fork:
    """The steps through each choice of some `Alternatives`, and which choice the best paths take."""

    branches: list[list["_Step | _Fork"]]
    best: np.ndarray  # [len(hypothesis) + 1]


class _Aligner:
    """Fills the table of costs a row at a time, a row for each reference word, then walks back through it."""

    def __init__(self, hypothesis: Sequence[str]) -> None:
        self.hypothesis = hypothesis
        self.word_ids = {word: index for index, word in enumerate(hypothesis)}
        self.hypothesis_ids = np.array([self.word_ids[word] for word in hypothesis], dtype=np.int32)
        self.insertion_costs = _GAP_COST * np.arange(len(hypothesis) + 1, dtype=np.float64)

    def align(self, reference: Sequence[Token]) -> list[Edit]:
        steps, _ = self._forward(reference, self.insertion_costs.astype(np.float32))
        backwards: list[Edit] = []
        unused = self._backward(steps, len(self.hypothesis), backwards)
        return [Edit(INSERTION, "", word) for word in self.hypothesis[:unused]] + backwards[::-1]

    def _forward(self, tokens: Sequence[Token], costs: np.ndarray) -> tuple[list[_Step | _Fork], np.ndarray]:
        steps: list[_Step | _Fork] = []
        for token in tokens:
            if isinstance(token, Alternatives):
                branches, ends = zip(*(self._forward(choice or [""], costs) for choice in token.choices), strict=True)
                steps.append(_Fork(list(branches), np.argmin(ends, axis=0)))
                costs = np.min(ends, axis=0)
            else:
                step, costs = self._advance(token, costs)
                steps.append(step)
        return steps, costs

    def _advance(self, token: str | OptionalWord, before: np.ndarray) -> tuple[_Step, np.ndarray]:
        if isinstance(token, OptionalWord):
            word, deletion_cost = token.word, _OPTIONAL_DELETION_COST
        else:
            word, deletion_cost = token, _GAP_COST if token else _EMPTY_CHOICE_COST
        mismatches = self.hypothesis_ids != self.word_ids.get(word, -1)
        paired = before[:-1] + mismatches * _SUBSTITUTION_COST
        deleted = before + deletion_cost
        costs = deleted.copy()
        np.minimum(costs[1:], paired, out=costs[1:])
        # With the cost of inserting taken out, a running minimum applies all insertions of the row at once.
        costs = (np.minimum.accumulate(costs - self.insertion_costs) + self.insertion_costs).astype(np.float32)
        inserted = costs[:-1] + _GAP_COST

        # Among equally good moves sclite prefers pairing to inserting, and inserting to deleting.
        moves = np.full(len(costs), _DELETE)
        moves[1:][inserted <= deleted[1:]] = _INSERT
        moves[1:][paired <= np.minimum(inserted, deleted[1:])] = _PAIR
        return _Step(word, isinstance(token, OptionalWord), moves), costs

    def _backward(self, steps: list[_Step | _Fork], used: int, edits: list[Edit]) -> int:
        """Append the edits of `steps`, last first. Returns how many hypothesis words come before them."""
        for step in reversed(steps):
            if isinstance(step, _Fork):
                used = self._backward(step.branches[step.best[used]], used, edits)
                continue
            while step.moves[used] == _INSERT:
                used -= 1
                edits.append(Edit(INSERTION, "", self.hypothesis[used]))
            if step.moves[used] == _PAIR:
                used -= 1
                heard = self.hypothesis[used]
                edits.append(Edit(CORRECT if heard == step.word else SUBSTITUTION, step.word, heard))
            elif step.word:
                edits.append(Edit(CORRECT if step.optional else DELETION, step.word, ""))
        return used
