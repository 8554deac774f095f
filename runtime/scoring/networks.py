"""Aligns two networks of words, cell by cell. This is slow, and serves hypotheses with markup, which are rare."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.scoring import edits
from runtime.scoring.edits import CORRECT, DELETION, INSERTION, SUBSTITUTION, Alternatives, Edit, OptionalWord, Token

MAX_CELLS = 4 * 10**6

_Cell = tuple[int, int]  # an arc of the reference, and one of the hypothesis
_NEVER = np.float32("inf")
_SUBSTITUTION_COST = np.float32(edits.SUBSTITUTION_COST)


class _Arc(NamedTuple):
    word: str  # empty for an empty choice
    is_optional: bool
    gap_cost: np.float32
    predecessors: list[int]


def align_networks(reference: Sequence[Token], hypothesis: Sequence[Token]) -> list[Edit]:
    start = _Arc("", False, _NEVER, [])
    said, heard = [start], [start]
    said_ends, heard_ends = _add_arcs(reference, said, [0]), _add_arcs(hypothesis, heard, [0])
    edits.check_size(len(said), len(heard), MAX_CELLS)

    costs = np.zeros((len(said), len(heard)), np.float32)
    for row in range(len(said)):
        for column in range(row == 0, len(heard)):
            costs[row, column], _ = _best_move(costs, said[row], heard[column], (row, column))

    alignment = []
    _, (row, column) = _cheapest(costs, said_ends, heard_ends)
    while row or column:
        _, before = _best_move(costs, said[row], heard[column], (row, column))
        edit = _edit(start if before[0] == row else said[row], start if before[1] == column else heard[column])
        if edit.reference or edit.hypothesis:
            alignment.append(edit)
        row, column = before
    return alignment[::-1]


def _add_arcs(tokens: Sequence[Token], arcs: list[_Arc], ends: list[int]) -> list[int]:
    """Append the arcs of `tokens`, which follow the arcs `ends`. Returns those in which they end."""
    for token in tokens:
        if isinstance(token, Alternatives):
            ends = [end for choice in token.choices for end in _add_arcs(choice or [""], arcs, ends)]
            continue
        if isinstance(token, OptionalWord):
            arcs.append(_Arc(token.word, True, np.float32(edits.OPTIONAL_GAP_COST), ends))
        else:
            arcs.append(_Arc(token, False, np.float32(edits.GAP_COST if token else edits.EMPTY_CHOICE_COST), ends))
        ends = [len(arcs) - 1]
    return ends


def _best_move(costs: np.ndarray, said: _Arc, heard: _Arc, cell: _Cell) -> tuple[np.float32, _Cell]:
    """The least cost of `cell`, and the cell from which that is reached."""
    paired, before_pair = _cheapest(costs, said.predecessors, heard.predecessors)
    inserted, before_insertion = _cheapest(costs, [cell[0]], heard.predecessors)
    deleted, before_deletion = _cheapest(costs, said.predecessors, [cell[1]])
    if not (said.word and heard.word):
        paired = _NEVER
    elif said.word != heard.word:
        paired += _SUBSTITUTION_COST
    inserted += heard.gap_cost
    deleted += said.gap_cost
    if paired <= inserted and paired <= deleted:
        return paired, before_pair
    return (inserted, before_insertion) if inserted <= deleted else (deleted, before_deletion)


def _cheapest(costs: np.ndarray, rows: Sequence[int], columns: Sequence[int]) -> tuple[np.float32, _Cell]:
    """Of equals, the first."""
    best = _NEVER, (0, 0)
    for row in rows:
        for column in columns:
            if (cost := costs[row, column]) < best[0]:
                best = cost, (row, column)
    return best


def _edit(said: _Arc, heard: _Arc) -> Edit:
    if said.word and heard.word:
        return Edit(CORRECT if said.word == heard.word else SUBSTITUTION, said.word, heard.word)
    if said.is_optional or heard.is_optional:
        return Edit(CORRECT, said.word, heard.word)
    return Edit(DELETION if said.word else INSERTION, said.word, heard.word)
