"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), in memory and without pruning."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from runtime.errors import DataError
from runtime.formats.arpa import END, START, UNKNOWN, Arpa, Ngrams

_MARKERS = (UNKNOWN, START, END)
_START_TOKEN, _END_TOKEN = _MARKERS.index(START), _MARKERS.index(END)
_LOG10_NEVER = -99.0  # the customary score of <s>, which is never predicted

# For counts of 0, 1, 2 and more. The estimate needs rare n-grams, which a small vocabulary or a grammar does not yield.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


@dataclass(frozen=True)
class _Counted:
    """The distinct n-grams of one length. Those of length 1 are the whole vocabulary, seen or not."""

    tokens: np.ndarray  # [count, n]
    counts: np.ndarray  # [count]
    prefixes: np.ndarray  # [count] index of the first n - 1 words among the (n - 1)-grams
    suffixes: np.ndarray  # [count] index of the last n - 1 words


def estimate(sentences: Iterable[Sequence[str]], order: int, vocabulary: Iterable[str] = ()) -> Arpa:
    """A model over the words of `sentences` and `vocabulary`. After any history, each has a probability above zero."""
    words, text = _number_words(sentences, vocabulary)
    counted = _count(text, len(words), order)

    probs = [np.array([1 / (len(words) - 1)])]  # Unigrams interpolate with the uniform distribution without <s>.
    backoffs = []
    for ngrams, longer in itertools.zip_longest(counted, counted[1:]):
        own_probs, history_backoffs = _interpolate(ngrams, _adjusted_counts(ngrams, longer), probs[-1])
        probs.append(own_probs)
        backoffs.append(history_backoffs)
    backoffs.append(np.ones_like(probs[-1]))

    orders = [
        Ngrams(ngrams.tokens, np.log10(prob).astype(np.float32), np.log10(backoff).astype(np.float32))
        for ngrams, prob, backoff in zip(counted, probs[1:], backoffs[1:], strict=True)
    ]
    orders[0].log10_probs[_START_TOKEN] = _LOG10_NEVER
    return Arpa(words, orders)


def _number_words(sentences: Iterable[Sequence[str]], vocabulary: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """All words, and the text as one array of their numbers, with each sentence between <s> and </s>."""
    known = dict.fromkeys([*_MARKERS, *vocabulary])
    index = defaultdict(itertools.count(len(known)).__next__, zip(known, itertools.count()))
    marked = itertools.chain.from_iterable(map(_marked, sentences))
    text = np.fromiter(map(index.__getitem__, marked), np.int32)
    return list(index), text


def _marked(sentence: Sequence[str]) -> list[str]:
    """Texts made for other toolkits may carry the markers already."""
    words = list(sentence)
    inner = words[words[:1] == [START] : len(words) - (words[-1:] == [END])]
    if START in inner or END in inner:
        raise DataError(f"{START} or {END} stands inside the sentence {' '.join(words)!r}. Give a sentence per line.")
    return [START, *inner, END]


def _count(text: np.ndarray, num_words: int, order: int) -> list[_Counted]:
    empty = np.zeros(num_words, np.int32)
    unigram_counts = np.bincount(text[text != _START_TOKEN], minlength=num_words)
    counted = [_Counted(np.arange(num_words, dtype=np.int32)[:, None], unigram_counts, empty, empty)]
    ending = text  # the index of the n-gram that ends at each position, or -1 where the sentence is too short so far
    for _ in range(order - 1):
        positions = 1 + np.flatnonzero((ending[:-1] >= 0) & (text[:-1] != _END_TOKEN))
        keys = ending[positions - 1].astype(np.int64) * num_words + text[positions]
        keys, indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
        prefixes, last_words = (part.astype(np.int32) for part in np.divmod(keys, num_words))
        suffixes = np.empty(len(keys), np.int32)
        suffixes[indices] = ending[positions]
        counted.append(
            _Counted(np.column_stack([counted[-1].tokens[prefixes], last_words]), counts, prefixes, suffixes)
        )
        ending = np.full(len(text), -1, np.int32)
        ending[positions] = indices
    return counted


def _adjusted_counts(ngrams: _Counted, longer: _Counted | None) -> np.ndarray:
    """Below the highest order, an n-gram counts the distinct words that precede it, unless it begins a sentence."""
    if longer is None:
        return ngrams.counts
    predecessors = np.bincount(longer.suffixes, minlength=len(ngrams.counts))
    return np.where(ngrams.tokens[:, 0] == _START_TOKEN, ngrams.counts, predecessors)


def _interpolate(ngrams: _Counted, counts: np.ndarray, shorter_probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each n-gram, and the back-off weight of each (n - 1)-gram."""
    discounts = _discounts(counts)[np.minimum(counts, 3)]
    totals = np.bincount(ngrams.prefixes, counts, minlength=len(shorter_probs))
    freed = np.bincount(ngrams.prefixes, discounts, minlength=len(shorter_probs))
    backoffs = np.divide(freed, totals, out=np.ones(len(totals)), where=totals > 0)
    kept = (counts - discounts) / np.maximum(totals, 1)[ngrams.prefixes]
    return kept + backoffs[ngrams.prefixes] * shorter_probs[ngrams.suffixes], backoffs


def _discounts(counts: np.ndarray) -> np.ndarray:
    """What to subtract from counts of 0, 1, 2 and more."""
    n1, n2, n3, n4 = (int(np.count_nonzero(counts == count)) for count in (1, 2, 3, 4))
    if min(n1, n2, n3) == 0:
        return _FALLBACK_DISCOUNTS
    y = n1 / (n1 + 2 * n2)
    discounts = np.array([0.0, 1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3])
    return discounts if discounts[1:].min() > 1e-9 else _FALLBACK_DISCOUNTS
