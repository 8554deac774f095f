"""Aligning two long texts letter by letter, where either may hold whole passages that the other lacks.

The edit distance is fast, but scatters the neighbours of such a passage all over it. So only its long runs of equal
letters are trusted. Between them, a slower alignment may skip any passage at a flat cost.
"""

import numpy as np
from rapidfuzz.distance import Levenshtein

_EQUAL, _DIFFERENT, _GAP, _SKIP = 2, -2, -2, -16  # scores
_TRUSTED_RUN = 24  # letters
_FEW_CELLS, _MOST_CELLS = 250_000, 25_000_000  # beyond the second, any run has to serve


def align_letters(written: str, heard: str) -> np.ndarray:
    """For each letter of `written`, the position of its counterpart in `heard`, or -1. The positions rise."""
    ours, theirs = (np.frombuffer(text.encode("utf-32-le"), np.uint32) for text in (written, heard))
    blocks = Levenshtein.opcodes(written, heard, score_hint=len(written) // 16).as_matching_blocks()[:-1]
    partners = np.full(len(written), -1)
    pending = [(0, len(written), 0, len(heard), np.array([tuple(block) for block in blocks], int).reshape(-1, 3))]
    while pending:
        first, end, heard_first, heard_end, runs = pending.pop()  # runs: [n, 3], two positions and a length
        cells = (end - first) * (heard_end - heard_first)
        if len(runs) and cells > (_FEW_CELLS if runs[:, 2].max() >= _TRUSTED_RUN else _MOST_CELLS):
            longest = int(runs[:, 2].argmax())
            at, heard_at, length = runs[longest].tolist()
            partners[at : at + length] = np.arange(heard_at, heard_at + length)
            pending.append((first, at, heard_first, heard_at, runs[:longest]))
            pending.append((at + length, end, heard_at + length, heard_end, runs[longest + 1 :]))
        elif 0 < cells <= _MOST_CELLS:
            found = _align_with_skips(ours[first:end], theirs[heard_first:heard_end])
            partners[first:end] = np.where(found < 0, -1, found + heard_first)
    return partners


def _align_with_skips(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    scores = _score_prefixes(ours, theirs)
    partners = np.full(len(ours), -1)
    row, column = len(ours), len(theirs)
    while row and column:
        pair = _EQUAL if ours[row - 1] == theirs[column - 1] else _DIFFERENT
        if scores[row, column] == scores[row - 1, column - 1] + pair:
            row, column = row - 1, column - 1
            partners[row] = column
        elif scores[row, column] == scores[row - 1, column] + _GAP:
            row -= 1
        elif scores[row, column] == scores[row, column - 1] + _GAP:
            column -= 1
        else:  # a skip comes from the best of all earlier places
            row, column = divmod(int(scores[: row + 1, : column + 1].argmax()), column + 1)
    return partners


def _score_prefixes(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[len(ours) + 1, len(theirs) + 1]: the score of the best alignment of each two beginnings."""
    gaps = _GAP * np.arange(len(theirs) + 1, dtype=np.int32)
    scores = np.empty((len(ours) + 1, len(theirs) + 1), np.int32)
    scores[0] = np.maximum(gaps, _SKIP)
    best_so_far = np.zeros_like(gaps)  # over all rows and columns up to here
    for letter, above, row in zip(ours, scores, scores[1:], strict=False):
        row[:] = above + _GAP
        np.maximum(row[1:], above[:-1] + np.where(theirs == letter, _EQUAL, _DIFFERENT), out=row[1:])
        np.maximum(best_so_far, np.maximum.accumulate(row), out=best_so_far)
        np.maximum(row, best_so_far + _SKIP, out=row)
        row[:] = np.maximum.accumulate(row - gaps) + gaps
    return scores
