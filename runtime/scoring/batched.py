"""Aligns many pairs of plain sequences at once, which is the usual work of scoring. Markup is left to `alignment`."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from rapidfuzz.distance import Postfix, Prefix

from runtime.scoring.edits import CORRECT, DELETION, GAP_COST, INSERTION, SUBSTITUTION, SUBSTITUTION_COST, Columns

_BATCH_CELLS = 8_000_000  # of all the tables in a batch

# What a cell of the table holds about the best last step into it. Going back, these decide the kind of edit.
_IS_GAP, _IS_NO_INSERTION, _IS_MISMATCH, _IS_START = 1, 2, 4, 8
_KINDS = (CORRECT + INSERTION + CORRECT + DELETION) + (SUBSTITUTION + INSERTION + SUBSTITUTION + DELETION) + " "


def align_words(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[Columns]:
    """The alignment of each (reference, hypothesis)."""
    alignments = []
    for (reference, hypothesis), kinds in zip(pairs, _best_kinds(pairs, _word_ids), strict=True):
        said, heard = _with_gaps(reference, kinds, INSERTION), _with_gaps(hypothesis, kinds, DELETION)
        alignments.append(Columns(kinds, said, heard))
    return alignments


def count_character_errors(pairs: Sequence[tuple[str, str]]) -> list[int]:
    """The errors in the alignment of each (reference, hypothesis), character by character."""
    middles = list(itertools.starmap(_without_equal_ends, pairs))
    return [len(kinds) - kinds.count(CORRECT) for kinds in _best_kinds(middles, _code_points)]


def _with_gaps(words: Sequence[str], kinds: str, gap: str) -> str:
    columns, position = list(words), -1
    while (position := kinds.find(gap, position + 1)) >= 0:
        columns.insert(position, "")
    return " ".join(columns)


def _without_equal_ends(reference: str, hypothesis: str) -> tuple[str, str]:
    """Cutting them can move a gap, but changes no count."""
    start = Prefix.similarity(reference, hypothesis)
    reference, hypothesis = reference[start:], hypothesis[start:]
    end = Postfix.similarity(reference, hypothesis)
    return reference[: len(reference) - end], hypothesis[: len(hypothesis) - end]


def _word_ids(sequences: Sequence[Sequence[str]]) -> np.ndarray:
    ids: dict[str, int] = {}
    return np.fromiter(map(ids.setdefault, itertools.chain.from_iterable(sequences), itertools.count()), np.int32)


def _code_points(sequences: Sequence[Sequence[str]]) -> np.ndarray:
    return np.frombuffer("".join(map(str, sequences)).encode("utf-32-le", "surrogatepass"), np.int32)


def _best_kinds(
    pairs: Sequence[tuple[Sequence[str], Sequence[str]]], to_ids: Callable[[Sequence[Sequence[str]]], np.ndarray]
) -> list[str]:
    """For each pair, its kinds of edit, such as "CCSD". `to_ids` lays sequences end to end, as numbers."""
    found: dict[int, str] = {}
    lengths = [(len(reference), len(hypothesis)) for reference, hypothesis in pairs]
    for batch in _batches(lengths):
        sizes = np.array([lengths[index] for index in batch])  # [B, 2]
        ids = to_ids([pairs[index][side] for side in (0, 1) for index in batch])
        references = _padded(ids[: sizes[:, 0].sum()], sizes[:, 0])  # [R, B]
        hypotheses = _padded(ids[sizes[:, 0].sum() :], sizes[:, 1])  # [H, B]
        found.update(zip(batch, _trace_back(_fill(references, hypotheses), sizes), strict=True))
    return [found[index] for index in range(len(pairs))]


def _batches(lengths: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    """The indices of pairs of similar lengths."""
    batch: list[int] = []
    columns = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        rows, own_columns = lengths[index]
        columns = max(columns, own_columns)
        if batch and (len(batch) + 1) * (rows + 1) * (columns + 1) > _BATCH_CELLS:
            yield batch
            batch, columns = [], own_columns
        batch.append(index)
    if batch:
        yield batch


def _padded(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(lengths), lengths.max()), np.int32)
    padded[np.arange(lengths.max()) < lengths[:, None]] = ids
    return np.ascontiguousarray(padded.T)


def _fill(references: np.ndarray, hypotheses: np.ndarray) -> np.ndarray:
    """The table [R + 1, H + 1, B]. It is filled by anti-diagonals, whose cells do not depend on each other."""
    (rows, count), columns = references.shape, len(hypotheses)
    table = np.empty((rows + 1, columns + 1, count), np.uint8)
    table[:, 0], table[0], table[0, 0] = _IS_GAP | _IS_NO_INSERTION, _IS_GAP, _IS_START
    cells = table.reshape(-1, count)
    backwards = hypotheses[::-1].copy()  # as a diagonal meets them

    # A cell's cost is held less that of deleting and inserting all words up to it: gaps are free, and a pair earns.
    dtype = np.int16 if 2 * GAP_COST * min(rows, columns) < 2**15 else np.int32
    before_last, last, costs = np.zeros((3, rows + 1, count), dtype)  # three diagonals, each [R + 1, B]
    for diagonal in range(2, rows + columns + 1 if rows and columns else 0):
        first, stop = max(1, diagonal - columns), min(rows, diagonal - 1) + 1  # its rows, D in all
        own, above = slice(first, stop), slice(first - 1, stop - 1)
        heard = backwards[columns - diagonal + first : columns - diagonal + stop]  # [D, B]
        is_mismatch = (references[above] != heard).view(np.int8)

        paired = before_last[above] + (is_mismatch * SUBSTITUTION_COST - 2 * GAP_COST)
        inserted, deleted = last[own], last[above]
        best = np.minimum(paired, np.minimum(inserted, deleted), out=costs[own])

        is_gap, is_no_insertion = (best != paired).view(np.int8), (best != inserted).view(np.int8)
        steps = is_gap * _IS_GAP + is_no_insertion * _IS_NO_INSERTION + is_mismatch * _IS_MISMATCH
        cells[diagonal + first * columns : diagonal + stop * columns : columns] = steps.view(np.uint8)
        before_last, last, costs = last, costs, before_last
    return table


def _trace_back(table: np.ndarray, sizes: np.ndarray) -> list[str]:
    row, column, _ = table.strides
    way_back = {CORRECT: row + column, SUBSTITUTION: row + column, DELETION: row, INSERTION: column, " ": 0}
    distances = np.array([way_back[kind] for kind in _KINDS])
    cells = sizes @ [row, column] + np.arange(len(sizes))  # [B], in the flat table
    steps = np.empty((sizes.sum(axis=1).max(), len(sizes)), np.uint8)  # [R + H, B]
    for position in reversed(range(len(steps))):
        steps[position] = table.take(cells)
        cells -= distances.take(steps[position])
    letters = np.frombuffer(_KINDS.encode(), np.uint8).take(steps.T)  # [B, R + H]
    return [own.tobytes().decode().lstrip() for own in letters]
