"""Compiled loops over the fields of a text: finding them, looking them up, and reading them as decimal numbers.

A text is an array of bytes, and a field is a span [begin, end) between ASCII white space.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.jit import jit

ABSENT = -1
_NEWLINE, _MINUS, _POINT, _ZERO = b"\n-.0"
_MOST_DIGITS = 15  # Up to here, digits and power of ten are exact as floats, so their quotient is rounded correctly.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MOST_DIGITS + 1)])


class Fields:
    def __init__(self, text: bytes) -> None:
        self._text, self._codes = text, np.frombuffer(text + b"\n", np.uint8)
        spans, widths = np.empty((len(text) // 2 + 1, 2), np.int64), np.empty(len(text) // 2 + 1, np.int64)
        fields, lines = _split(self._codes, spans, widths)
        self._spans = spans[:fields]
        self.per_line = widths[:lines]  # Empty lines are left out.

    def texts(self, indices: np.ndarray) -> list[bytes]:
        return [self._text[begin:end] for begin, end in self._spans[indices].tolist()]

    def numbers(self, indices: np.ndarray) -> np.ndarray:
        """As `float` reads them, with its ValueError."""
        numbers = np.empty(len(indices))
        _read_decimals(self._codes, self._spans, indices, numbers)
        unread = np.flatnonzero(np.isnan(numbers))
        numbers[unread] = list(map(float, self.texts(indices[unread])))
        return numbers

    def look_up(self, indices: np.ndarray, table: "WordTable") -> np.ndarray:
        """The position of each among the table's words, or ABSENT."""
        positions = np.empty(len(indices), np.int32)
        _look_up(self._codes, self._spans, indices, table, positions)
        return positions


class WordTable(NamedTuple):
    """A hash table with linear probing."""

    codes: np.ndarray  # word i is codes[offsets[i]:offsets[i + 1]]
    offsets: np.ndarray
    slots: np.ndarray  # the position of a word, or ABSENT; their number is a power of two


def word_table(words: Sequence[bytes]) -> WordTable:
    """Of distinct words."""
    offsets = np.cumsum([0, *map(len, words)], dtype=np.int64)
    slots = np.full(2 << len(words).bit_length(), ABSENT, np.int32)
    table = WordTable(np.frombuffer(b"".join(words), np.uint8), offsets, slots)
    _fill_slots(table)
    return table


@jit(_nrt=False)
def _split(codes: np.ndarray, spans: np.ndarray, widths: np.ndarray) -> tuple[int, int]:
    """`codes` ends in a newline. Returns the number of fields, and of lines that have any."""
    fields = lines = fields_before_line = begin = 0
    for position, code in enumerate(codes):
        if code == 32 or 9 <= code <= 13:
            if begin < position:
                spans[fields, 0], spans[fields, 1] = begin, position
                fields += 1
            begin = position + 1
            if code == _NEWLINE and fields > fields_before_line:
                widths[lines] = fields - fields_before_line
                lines, fields_before_line = lines + 1, fields
    return fields, lines


@jit(_nrt=False)
def _read_decimals(codes: np.ndarray, spans: np.ndarray, indices: np.ndarray, numbers: np.ndarray) -> None:
    """Gives NaN for all but short, plain ones such as -1.25."""
    for row, index in enumerate(indices):
        begin, end = spans[index, 0], spans[index, 1]
        is_negative = codes[begin] == _MINUS
        value, digits, point = 0, 0, end - 1
        for position in range(begin + is_negative, end):
            if _ZERO <= codes[position] <= _ZERO + 9:
                value, digits = 10 * value + (codes[position] - _ZERO), digits + 1
            elif codes[position] == _POINT and point == end - 1 and position < end - 1:
                point = position
            else:
                digits = 0
                break
        if 0 < digits <= _MOST_DIGITS:
            numbers[row] = (-1.0 if is_negative else 1.0) * value / _POWERS_OF_TEN[end - 1 - point]
        else:
            numbers[row] = math.nan


@jit(_nrt=False)
def _fill_slots(table: WordTable) -> None:
    for word in range(len(table.offsets) - 1):
        table.slots[_slot(table, table.codes, table.offsets[word], table.offsets[word + 1])] = word


@jit(_nrt=False)
def _look_up(
    codes: np.ndarray, spans: np.ndarray, indices: np.ndarray, table: WordTable, positions: np.ndarray
) -> None:
    for row, index in enumerate(indices):
        positions[row] = table.slots[_slot(table, codes, spans[index, 0], spans[index, 1])]


@jit(_nrt=False, forceinline=True)
def _slot(table: WordTable, codes: np.ndarray, begin: int, end: int) -> int:
    """The slot that holds the word codes[begin:end], or else the free one where it belongs."""
    digest = 0
    for position in range(begin, end):
        digest = (digest + codes[position] + 1) * 0x2545F4914F6CDD1D  # overflows
    slot = digest >> 32
    while True:
        slot = (slot + 1) & (len(table.slots) - 1)
        word = table.slots[slot]
        if word == ABSENT:
            return slot
        first, same = table.offsets[word], 0
        if table.offsets[word + 1] - first == end - begin:
            while begin + same < end and table.codes[first + same] == codes[begin + same]:
                same += 1
            if begin + same == end:
                return slot
