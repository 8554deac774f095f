"""Byte-pair encoding as subword-nmt defines it (Sennrich et al., 2016)."""

import functools
import itertools
from collections.abc import Container, Iterator, Sequence

from runtime.formats.vocabulary import END_OF_WORD

CONTINUATION = "@@"  # ends every piece but the last of a word


class BpeSplitter:
    """Splits words into the pieces of a vocabulary."""

    def __init__(self, merges: Sequence[tuple[str, str]], labels: Container[str], detached_end: bool) -> None:
        """With `detached_end`, END_OF_WORD begins as a symbol of its own, and not as part of the last letter."""
        earliest_last = list(enumerate(merges))[::-1]  # so that the first of two equal merges counts
        self._ranks = {pair: rank for rank, pair in earliest_last}
        self._halves = {left + right: (left, right) for _, (left, right) in earliest_last}
        self._labels = labels
        self._detached_end = detached_end
        self.split = functools.lru_cache(maxsize=1 << 17)(self._split)

    def _split(self, word: str) -> list[str]:
        symbols = [*word, END_OF_WORD] if self._detached_end else [*word[:-1], word[-1] + END_OF_WORD]
        while known := [pair for pair in itertools.pairwise(symbols) if pair in self._ranks]:
            symbols = merge_pair(symbols, min(known, key=self._ranks.__getitem__))
        if symbols[-1] == END_OF_WORD:
            symbols[-2:] = [symbols[-2] + END_OF_WORD]
        return [label for symbol in symbols for label in self._known_labels(symbol)]

    def _known_labels(self, symbol: str) -> Iterator[str]:
        """The label of `symbol`; where the vocabulary lacks it, those of the symbols that it was merged from."""
        label = symbol.removesuffix(END_OF_WORD) if symbol.endswith(END_OF_WORD) else symbol + CONTINUATION
        if label in self._labels or symbol not in self._halves:
            yield label
            return
        left, right = self._halves[symbol]
        if right == END_OF_WORD:
            if left not in self._halves:
                yield label
                return
            left, last = self._halves[left]
            right = last + END_OF_WORD
        yield from self._known_labels(left)
        yield from self._known_labels(right)


def merge_pair(symbols: Sequence[str], pair: tuple[str, str]) -> list[str]:
    """`symbols` with each occurrence of `pair`, from left to right, joined into one."""
    merged: list[str] = []
    for symbol in symbols:
        if merged and (merged[-1], symbol) == pair:
            merged[-1] += symbol
        else:
            merged.append(symbol)
    return merged
