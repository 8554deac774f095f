"""Byte-pair encoding as subword-nmt defines it (Sennrich et al., 2016)."""

import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from runtime.formats.vocabulary import END_OF_WORD
from runtime.progress import with_progress

CONTINUATION = "@@"  # ends every piece but the last of a word

Pair = tuple[str, str]
Draw = Callable[[], float]  # gives a random number from [0, 1)


class BpeSplitter:
    """Splits words into the pieces of a vocabulary."""

    def __init__(self, merges: Sequence[Pair], labels: Container[str] | None, detached_end: bool) -> None:
        """With `labels` None, every piece is allowed.

        With `detached_end`, END_OF_WORD begins as a symbol of its own, and not as part of the last letter.
        """
        earliest_last = list(enumerate(merges))[::-1]  # so that the first of two equal merges counts
        self._ranks = {pair: rank for rank, pair in earliest_last}
        self._halves = {left + right: (left, right) for _, (left, right) in earliest_last}
        self._labels = labels
        self._detached_end = detached_end
        self.split = functools.lru_cache(maxsize=1 << 17)(self._split)

    def sample(self, word: str, dropout: float, draw: Draw) -> list[str]:
        return self._labels_of(merge_with_dropout(self._unmerged(word), self._ranks.get, dropout, draw))

    def _split(self, word: str) -> list[str]:
        symbols = self._unmerged(word)
        while known := [pair for pair in itertools.pairwise(symbols) if pair in self._ranks]:
            symbols = _merge_pair(symbols, min(known, key=self._ranks.__getitem__))
        return self._labels_of(symbols)

    def _unmerged(self, word: str) -> list[str]:
        return [*word, END_OF_WORD] if self._detached_end else _letters(word)

    def _labels_of(self, symbols: list[str]) -> list[str]:
        if symbols[-1] == END_OF_WORD:
            symbols[-2:] = [symbols[-2] + END_OF_WORD]
        return [label for symbol in symbols for label in self._known_labels(symbol)]

    def _known_labels(self, symbol: str) -> Iterator[str]:
        """The label of `symbol`; where the vocabulary lacks it, those of the symbols that it was merged from."""
        label = _label(symbol)
        if self._labels is None or label in self._labels or symbol not in self._halves:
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


def merge_with_dropout(
    symbols: list[str], rank: Callable[[Pair], float | None], dropout: float, draw: Draw
) -> list[str]:
    """BPE dropout (Provilkov et al., 2020). In each step, each possible merge is passed over with that chance.

    The pair of the lowest rank is then merged wherever it has not been passed over. It ends when no merge is left.
    """
    while True:
        ranks = enumerate(map(rank, itertools.pairwise(symbols)))
        possible = [(each, place) for place, each in ranks if each is not None and draw() >= dropout]
        if not possible:
            return symbols
        best, merged, done = min(possible)[0], [], 0
        for each, place in possible:
            if each == best and place >= done:
                merged += [*symbols[done:place], symbols[place] + symbols[place + 1]]
                done = place + 2
        symbols = merged + symbols[done:]


def learn_merges(word_counts: Mapping[str, int], limit: int) -> tuple[list[Pair], set[str]]:
    """Merge the most frequent pair of neighbours `limit` times, or until no pair occurs twice.

    Returns the merges, and the labels that the words then consist of.
    """
    words = _Words(word_counts)
    changed = set(words.pair_counts)
    heap: list[tuple[int, Pair]] = []  # outdated counts stay in it, and are skipped when they come up
    merges: list[Pair] = []
    for _ in with_progress(range(limit), "merges", limit):
        for pair in changed:
            if words.pair_counts[pair] >= 2:
                heapq.heappush(heap, (-words.pair_counts[pair], pair))
        while heap and -heap[0][0] != words.pair_counts[heap[0][1]]:
            heapq.heappop(heap)
        if not heap:
            break
        _, best = heapq.heappop(heap)
        merges.append(best)
        changed = words.merge(best)
    return merges, set(map(_label, set(itertools.chain.from_iterable(words.symbols))))


class _Words:
    """The distinct words of a text as symbols, with the counts of all neighbouring pairs."""

    def __init__(self, word_counts: Mapping[str, int]) -> None:
        self.symbols, self._counts = [_letters(word) for word in word_counts], list(word_counts.values())
        self._words_with: dict[Pair, list[int]] = defaultdict(list)  # may list words that have lost the pair
        for number, symbols in enumerate(self.symbols):
            for pair in itertools.pairwise(symbols):
                self._words_with[pair].append(number)
        self.pair_counts: dict[Pair, int] = defaultdict(int)
        for pair, numbers in self._words_with.items():
            self.pair_counts[pair] = sum(map(self._counts.__getitem__, numbers))

    def merge(self, pair: Pair) -> set[Pair]:
        """Join each occurrence, from left to right, and return the pairs whose counts have changed."""
        left, right = pair
        joined, changes = left + right, defaultdict[Pair, int](int)
        for number in self._words_with.pop(pair):
            symbols, count, place = self.symbols[number], self._counts[number], 0
            while left in symbols[place:-1]:
                place = symbols.index(left, place)
                if symbols[place + 1] == right:
                    symbols[place : place + 2] = [joined]
                    changes[pair] -= count
                    if place:
                        before = symbols[place - 1]
                        changes[before, left] -= count
                        changes[before, joined] += count
                        self._words_with[before, joined].append(number)
                    if place + 1 < len(symbols):
                        after = symbols[place + 1]
                        changes[right, after] -= count
                        changes[joined, after] += count
                        self._words_with[joined, after].append(number)
                place += 1
        for each, change in changes.items():
            self.pair_counts[each] += change
        return set(changes)


def _label(symbol: str) -> str:
    return symbol.removesuffix(END_OF_WORD) if symbol.endswith(END_OF_WORD) else symbol + CONTINUATION


def _letters(word: str) -> list[str]:
    return [*word[:-1], word[-1] + END_OF_WORD]


def _merge_pair(symbols: Sequence[str], pair: Pair) -> list[str]:
    """`symbols` with each occurrence of `pair`, from left to right, joined into one."""
    merged: list[str] = []
    for symbol in symbols:
        if merged and (merged[-1], symbol) == pair:
            merged[-1] += symbol
        else:
            merged.append(symbol)
    return merged
