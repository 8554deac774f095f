"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), in memory."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from runtime.errors import DataError
from runtime.formats.arpa import END, START, UNKNOWN, Arpa, Ngrams
from runtime.jit import jit
from runtime.progress import with_progress
from runtime.text.ngram.sorting import sort_by_key

_MARKERS = (UNKNOWN, START, END)
_START_TOKEN, _END_TOKEN = _MARKERS.index(START), _MARKERS.index(END)
_LOG10_NEVER = -99.0  # the customary score of <s>, which is never predicted

# For counts of 0, 1, 2 and more. The estimate needs rare n-grams, which a small vocabulary or a grammar does not yield.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


class _Counted(NamedTuple):
    """The distinct n-grams of one length, sorted. Those of length 1 are the whole vocabulary, seen or not."""

    positions: np.ndarray  # [count] where each first begins in the text; nothing for unigrams
    counts: np.ndarray  # [count]
    prefixes: np.ndarray  # [count] index of the first n - 1 words among the (n - 1)-grams
    suffixes: np.ndarray  # [count] index of the last n - 1 words


def estimate(
    sentences: Iterable[Sequence[str]], order: int, vocabulary: Iterable[str] = (), prune: Sequence[int] = ()
) -> Arpa:
    """A model over the words of `sentences` and `vocabulary`. After any history, each has a probability above zero.

    An n-gram that occurs at most `prune[n - 1]` times is left out, and its probability goes to backing off. The
    thresholds must not fall, and the last holds for all further orders. No word of `vocabulary` is left out.
    """
    known = list(dict.fromkeys([*_MARKERS, *vocabulary]))
    words, text = _number_words(sentences, known)
    thresholds = [*prune, *[prune[-1] if prune else 0] * order]

    counted = itertools.chain(_count(text, len(words), order), [None])
    orders: list[Ngrams] = []
    for n, (ngrams, longer) in enumerate(with_progress(itertools.pairwise(counted), "n-gram orders", order), 1):
        assert ngrams is not None
        is_kept = ngrams.counts > thresholds[n - 1]
        if n == 1:
            is_kept[: len(known)] = True
            kept_words = list(itertools.compress(words, is_kept))
            kept_text = (np.cumsum(is_kept, dtype=np.int32) - 1)[text]  # in the numbers of the words that are kept
            tokens = np.arange(len(kept_words), dtype=np.int32)[:, None]
            begins_sentence = np.arange(len(words)) == _START_TOKEN
            probs = np.array([1 / (len(kept_words) - 1)])  # the uniform distribution without <s>
            was_kept = np.ones(1, bool)
        else:
            tokens = _windows(kept_text, ngrams.positions[is_kept], n)
            begins_sentence = begins_sentence[ngrams.prefixes]
        probs, backoffs = _interpolate(ngrams, _adjusted_counts(ngrams, longer, begins_sentence), is_kept, probs)
        if orders:
            orders[-1].log10_backoffs[:] = np.log10(backoffs[was_kept])
        orders.append(Ngrams(tokens, np.log10(probs[is_kept]).astype(np.float32), np.zeros(len(tokens), np.float32)))
        was_kept = is_kept
    orders[0].log10_probs[_START_TOKEN] = _LOG10_NEVER
    return Arpa(kept_words, orders)


def _windows(text: np.ndarray, positions: np.ndarray, n: int) -> np.ndarray:
    """The n tokens from each of `positions` on: [positions, n]."""
    return sliding_window_view(text, n)[positions] if len(positions) else np.zeros((0, n), np.int32)


def _number_words(sentences: Iterable[Sequence[str]], known: list[str]) -> tuple[list[str], np.ndarray]:
    """All words, and the text as one array of their numbers, with each sentence between <s> and </s>."""
    index = defaultdict(itertools.count(len(known)).__next__, zip(known, itertools.count()))
    marked = itertools.chain.from_iterable(map(_marked, sentences))
    text = np.fromiter(map(index.__getitem__, marked), np.int32)
    if len(text) > np.iinfo(np.int32).max:
        raise DataError(f"The text has {len(text):,} words, too many to count in memory. Use KenLM's lmplz.")
    return list(index), text


def _marked(sentence: Sequence[str]) -> list[str]:
    """Texts made for other toolkits may carry the markers already."""
    words = list(sentence)
    inner = words[words[:1] == [START] : len(words) - (words[-1:] == [END])]
    if START in inner or END in inner:
        raise DataError(f"{START} or {END} stands inside the sentence {' '.join(words)!r}. Give a sentence per line.")
    return [START, *inner, END]


def _count(text: np.ndarray, num_words: int, order: int) -> Iterator[_Counted]:
    """A radix sort: occurrences that are sorted by their last n - 1 words need only be sorted by their first."""
    empty = np.zeros(num_words, np.int32)
    counts = np.bincount(text[text != _START_TOKEN], minlength=num_words).astype(np.int32)
    yield _Counted(empty[:0], counts, empty, empty)
    occurrences = sort_by_key(text, num_words)  # the positions where n-grams begin
    indices = text  # the index of the n-gram that begins at each of those positions
    for _ in range(order - 1):
        occurrences = occurrences[text[occurrences] != _START_TOKEN] - 1
        occurrences = occurrences[sort_by_key(text[occurrences], num_words)]
        shorter_indices, indices = indices, np.empty_like(text)
        ngrams = _Counted(*(np.zeros(len(occurrences), np.int32) for _ in _Counted._fields))
        distinct = _group(occurrences, shorter_indices, ngrams, indices)
        yield _Counted(*(column[:distinct] for column in ngrams))


@jit(_nrt=False)
def _group(occurrences: np.ndarray, shorter_indices: np.ndarray, ngrams: _Counted, indices: np.ndarray) -> int:
    """Fill `ngrams` and `indices` from sorted occurrences. Returns the number of distinct n-grams."""
    last = -1
    for position in occurrences:
        prefix, suffix = shorter_indices[position], shorter_indices[position + 1]
        if last < 0 or prefix != ngrams.prefixes[last] or suffix != ngrams.suffixes[last]:
            last += 1
            ngrams.positions[last], ngrams.prefixes[last], ngrams.suffixes[last] = position, prefix, suffix
        ngrams.counts[last] += 1
        indices[position] = last
    return last + 1


def _adjusted_counts(ngrams: _Counted, longer: _Counted | None, begins_sentence: np.ndarray) -> np.ndarray:
    """Below the highest order, an n-gram counts the distinct words that precede it, unless it begins a sentence."""
    if longer is None:
        return ngrams.counts
    predecessors = np.bincount(longer.suffixes, minlength=len(ngrams.counts)).astype(np.int32)
    return np.where(begins_sentence, ngrams.counts, predecessors)


def _interpolate(
    ngrams: _Counted, counts: np.ndarray, is_kept: np.ndarray, shorter_probs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each n-gram, and the back-off weight of each (n - 1)-gram."""
    probs, backoffs = np.empty(len(counts)), np.ones(len(shorter_probs))
    _fill_probs(ngrams, counts, is_kept, _discounts(counts), shorter_probs, probs, backoffs)
    return probs, backoffs


@jit(_nrt=False)
def _fill_probs(
    ngrams: _Counted,
    counts: np.ndarray,
    is_kept: np.ndarray,
    discounts: np.ndarray,
    shorter_probs: np.ndarray,
    probs: np.ndarray,
    backoffs: np.ndarray,
) -> None:
    end = 0
    while end < len(counts):  # over histories, whose n-grams are adjacent
        begin, history, total, freed = end, ngrams.prefixes[end], 0.0, 0.0
        while end < len(counts) and ngrams.prefixes[end] == history:
            total += counts[end]
            freed += discounts[min(counts[end], 3)] if is_kept[end] else counts[end]
            end += 1
        if total > 0:
            backoffs[history] = freed / total
        for row in range(begin, end):
            discounted = (counts[row] - discounts[min(counts[row], 3)]) / max(total, 1)
            probs[row] = discounted + backoffs[history] * shorter_probs[ngrams.suffixes[row]]


def _discounts(counts: np.ndarray) -> np.ndarray:
    """What to subtract from counts of 0, 1, 2 and more."""
    n1, n2, n3, n4 = (int(np.count_nonzero(counts == count)) for count in (1, 2, 3, 4))
    if min(n1, n2, n3) == 0:
        return _FALLBACK_DISCOUNTS
    y = n1 / (n1 + 2 * n2)
    discounts = np.array([0.0, 1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3])
    return discounts if discounts[1:].min() > 1e-9 else _FALLBACK_DISCOUNTS
