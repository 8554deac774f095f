"""A compiled loop that writes n-grams as the lines of an ARPA file."""

import numpy as np

from runtime.formats.fields import WordTable
from runtime.jit import jit

_TAB, _NEWLINE, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"
_LARGEST = 9e7  # has eight digits, and as a logarithm is as good as infinite
_NUMBER_BYTES = 56  # for the smallest float32, with its sign and a separator


def format_lines(words: WordTable, tokens: np.ndarray, probs: np.ndarray, backoffs: np.ndarray | None) -> memoryview:
    """A line for each row of `tokens` [count, n]. Numbers have eight significant digits."""
    numbers = np.column_stack([probs] if backoffs is None else [probs, backoffs]).clip(-_LARGEST, _LARGEST)
    word_bytes = (words.offsets[tokens + 1] - words.offsets[tokens]).sum()
    text = np.empty(word_bytes + tokens.size + _NUMBER_BYTES * numbers.size, np.uint8)
    return text[: _write_lines(text, words, np.ascontiguousarray(tokens), numbers)].data


@jit(_nrt=False)
def _write_lines(text: np.ndarray, words: WordTable, tokens: np.ndarray, numbers: np.ndarray) -> int:
    end = 0
    for row in range(len(tokens)):
        end = _write_number(text, end, numbers[row, 0])
        for column in range(tokens.shape[1]):
            text[end] = _SPACE if column else _TAB
            end += 1
            token = tokens[row, column]
            for position in range(words.offsets[token], words.offsets[token + 1]):
                text[end] = words.codes[position]
                end += 1
        if numbers.shape[1] == 2:
            text[end] = _TAB
            end = _write_number(text, end + 1, numbers[row, 1])
        text[end] = _NEWLINE
        end += 1
    return end


@jit(_nrt=False)
def _write_number(text: np.ndarray, begin: int, number: float) -> int:
    """As "%.8g" does, but never with an exponent. Returns where the number ends."""
    if number < 0:
        text[begin] = _MINUS
        begin += 1
    scaled, decimals = abs(np.float64(number)), 0
    while 0 < scaled < 1e7:  # exact for a float32 from 1e-5 on
        scaled, decimals = 10 * scaled, decimals + 1
    digits = int(np.rint(scaled))
    while decimals and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1

    width, bound = 1, 10
    while digits >= bound:
        width, bound = width + 1, 10 * bound
    end = begin + max(width, decimals + 1) + (decimals > 0)
    for position in range(end - 1, begin - 1, -1):
        if decimals and position == end - 1 - decimals:
            text[position] = _POINT
        else:
            text[position], digits = _ZERO + digits % 10, digits // 10
    return end
