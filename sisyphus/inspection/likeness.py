"""A quick guess at which stored jobs are most like a job, from the words of their `info` files.

Reading and comparing a job's arguments takes milliseconds, which is too long for all of a class of thousands.
"""

import array
import collections
import functools
import heapq
import sys
from collections.abc import Iterable, Sequence

_COUNTER_BYTES = array.array("I").itemsize


class Likeness:
    """The distance of two texts is the number of words that only one of them has.

    Most words are common to all, so each text is kept as its difference from the first, which changes no distance.
    One long integer serves as a row of counters, one for each text: a single addition then counts for all of them.
    """

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._first = _words(texts[0])
        self._count = len(texts)
        self._holders: dict[bytes, list[int]] = collections.defaultdict(list)
        sizes = array.array("I")
        for position, text in enumerate(texts):
            words = _words(text) ^ self._first
            sizes.append(len(words))
            for word in words:
                self._holders[word].append(position)
        self._sizes = _as_integer(sizes)
        self._ones = _as_integer(array.array("I", [1]) * self._count)
        self._having = functools.lru_cache(maxsize=1024)(self._find_having)

    def nearest(self, text: bytes, among: Iterable[int], count: int) -> list[int]:
        """Positions of texts, the nearest first. Equals keep their order."""
        words = _words(text) ^ self._first
        shared = sum(self._having(word) for word in words if word in self._holders)
        counters = self._sizes + len(words) * self._ones - 2 * shared
        distances = array.array("I", counters.to_bytes(self._count * _COUNTER_BYTES, sys.byteorder))
        return heapq.nsmallest(count, among, key=distances.__getitem__)

    def _find_having(self, word: bytes) -> int:
        counters = array.array("I", [0]) * self._count
        for position in self._holders[word]:
            counters[position] = 1
        return _as_integer(counters)


def _words(text: bytes) -> set[bytes]:
    """A value stays with its key, as in `'dropout': 0.1`. Paths are split, since a setup may have moved."""
    return set(text.translate(_SEPARATORS).split(b","))


_SEPARATORS = bytes.maketrans(b"\n/", b",,")


def _as_integer(counters: array.array) -> int:
    return int.from_bytes(counters, sys.byteorder)
