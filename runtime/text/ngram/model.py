"""Scoring with a back-off n-gram model, from Python and from compiled code. Scores equal KenLM's, times ln 10."""

import os
from collections.abc import Iterable

import numpy as np

from runtime.errors import DataError
from runtime.formats.arpa import END, START, UNKNOWN, Arpa, Ngrams, as_word, read_arpa
from runtime.formats.text import composed
from runtime.jit import jit
from runtime.text.ngram.tables import Tables, build_tables

_UNKNOWN_SPELLINGS = (UNKNOWN, "<UNK>")
_LOG10_PROB_OF_UNLISTED_UNKNOWN = -100.0  # KenLM's choice


class NgramModel:
    """A model's tables and vocabulary. A history is a state: an integer, beginning with `start`."""

    def __init__(self, arpa: Arpa) -> None:
        arpa = _with_unknown(arpa)
        self.words = arpa.words
        self.order = len(arpa.ngrams)
        index = {word: token for token, word in enumerate(self.words)}
        self._index = {composed(word): token for word, token in index.items()} | index  # Our texts are composed.
        for marker in (START, END):
            if marker not in self._index:
                raise DataError(f"it has no 1-gram {marker}, so it cannot score sentences.")
        self.tables = build_tables(arpa)
        self.start = int(self.tables.arcs["target"][self._index[START]])
        self.end = self._index[END]
        self.unknown = next(self._index[word] for word in _UNKNOWN_SPELLINGS if word in self._index)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "NgramModel":
        """Read a plain or gzipped ARPA file."""
        arpa = read_arpa(path)
        try:
            return cls(arpa)
        except DataError as error:
            raise DataError(f"{path} is not a sound n-gram model: {error}") from None

    def __contains__(self, word: str) -> bool:
        return as_word(word) in self._index

    def tokens(self, words: Iterable[str]) -> np.ndarray:
        """The int32 token of each word or label, `unknown` for those that the model lacks."""
        return np.array([self._index.get(as_word(word), self.unknown) for word in words], np.int32)

    def score(self, words: Iterable[str]) -> float:
        """The natural-log probability of a sentence, its end included."""
        return _sequence_score(self.tables, self.start, self.tokens([*words, END]))


@jit
def step(tables: Tables, state: int, token: int) -> tuple[float, int]:
    """The natural-log probability of `token` after `state`, and the state that follows."""
    arcs, states = tables
    log_backoff = 0.0
    while state != 0:
        low, end = states[state].first_arc, states[state + 1].first_arc
        high = end
        while low < high:
            middle = (low + high) >> 1
            if arcs[middle].token < token:
                low = middle + 1
            else:
                high = middle
        if low < end and arcs[low].token == token:
            return log_backoff + arcs[low].log_prob, int(arcs[low].target)
        log_backoff += states[state].log_backoff
        state = states[state].shorter
    return log_backoff + arcs[token].log_prob, int(arcs[token].target)


@jit
def _sequence_score(tables: Tables, state: int, tokens: np.ndarray) -> float:
    total = 0.0
    for token in tokens:
        log_prob, state = step(tables, state, token)
        total += log_prob
    return total


def _with_unknown(arpa: Arpa) -> Arpa:
    if any(word in arpa.words for word in _UNKNOWN_SPELLINGS):
        return arpa
    unigrams = Ngrams(
        np.arange(len(arpa.words) + 1, dtype=np.int32)[:, None],
        np.append(arpa.ngrams[0].log10_probs, np.float32(_LOG10_PROB_OF_UNLISTED_UNKNOWN)),
        np.append(arpa.ngrams[0].log10_backoffs, np.float32(0)),
    )
    return Arpa([*arpa.words, UNKNOWN], [unigrams, *arpa.ngrams[1:]])
