"""A back-off n-gram model as a deterministic automaton in two flat arrays, which compiled code can walk.

Each n-gram is an arc that leaves the state of its first n - 1 words. Arcs are sorted by state and then by token, so a
state's arcs are adjacent and found by bisection. State 0 is the empty history; its arc i belongs to token i. Each
n-gram below the highest order is also a state: that of arc i is i + 1. So an n-gram takes 12 or 24 bytes.
"""

import math
from typing import NamedTuple

import numpy as np

from runtime.errors import DataError
from runtime.formats.arpa import Arpa

ARC = np.dtype([("token", np.int32), ("log_prob", np.float32), ("target", np.int32)], align=True)
# `shorter` is the state that a history backs off to: its longest proper suffix in the model.
STATE = np.dtype([("first_arc", np.int32), ("log_backoff", np.float32), ("shorter", np.int32)], align=True)


class Tables(NamedTuple):
    """Scores are natural logarithms."""

    arcs: np.ndarray  # [n-grams] of ARC
    states: np.ndarray  # [states + 1] of STATE; the last entry only ends the arcs of the one before


def build_tables(arpa: Arpa) -> Tables:
    builder = _Builder(arpa)
    for n in range(1, len(arpa.ngrams) + 1):
        builder.add_order(n)
    return builder.finish()


class _Builder:
    """Fills the tables order by order, since an n-gram refers only to shorter ones."""

    def __init__(self, arpa: Arpa) -> None:
        counts = [len(ngrams.tokens) for ngrams in arpa.ngrams]
        self.arpa = arpa
        self.arcs = np.zeros(sum(counts), ARC)
        self.states = np.zeros(sum(counts[:-1]) + 2, STATE)
        self.keys = np.zeros(sum(counts), np.int64)  # each arc's state and token as one ascending number
        self.filled = 0

    def add_order(self, n: int) -> None:
        ngrams = self.arpa.ngrams[n - 1]
        keys = self._keys(self._history_states(ngrams.tokens), ngrams.tokens[:, -1])
        rows = np.argsort(keys, kind="stable")
        first, end = self.filled, self.filled + len(rows)
        self.keys[first:end] = keys = keys[rows]
        if len(repeated := np.flatnonzero(keys[1:] == keys[:-1])):
            raise DataError(f"the {n}-gram {self._spell(ngrams.tokens[rows[repeated[0]]])} is listed twice.")

        arcs = self.arcs[first:end]
        arcs["token"] = ngrams.tokens[rows, -1]
        arcs["log_prob"] = ngrams.log10_probs[rows] * math.log(10)
        suffixes = self._suffix_states(keys // len(self.arpa.words), arcs["token"]) if n > 1 else 0
        if n == len(self.arpa.ngrams):
            arcs["target"] = suffixes
        else:
            arcs["target"] = np.arange(first + 1, end + 1)
            states = self.states[first + 1 : end + 1]
            states["log_backoff"] = ngrams.log10_backoffs[rows] * math.log(10)
            states["shorter"] = suffixes
        self.filled = end

    def finish(self) -> Tables:
        self.states["first_arc"] = np.searchsorted(self.keys, np.arange(len(self.states)) * len(self.arpa.words))
        return Tables(self.arcs, self.states)

    def _history_states(self, tokens: np.ndarray) -> np.ndarray:
        """The state of all but the last word of each n-gram in `tokens` [count, n]."""
        states = np.zeros(len(tokens), np.int32)
        for column in tokens.T[:-1]:
            states = self._extend(states, column)
            if not states.all():
                ngram = tokens[states.argmin()]
                raise DataError(f"it lists {self._spell(ngram)} but not every n-gram that this one begins with.")
        return states

    def _suffix_states(self, histories: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """The state of each n-gram's longest proper suffix. Pruning can have removed the one that is a word shorter."""
        histories = self.states["shorter"][histories]
        suffixes = self._extend(histories, tokens)
        if not suffixes.all():
            missing = suffixes == 0
            suffixes[missing] = self._suffix_states(histories[missing], tokens[missing])
        return suffixes

    def _extend(self, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """The state of each history with a token appended, or 0 where the model lacks that n-gram."""
        if not states.any():
            return tokens + 1
        keys = self._keys(states, tokens)
        rows = np.argsort(keys)  # Ascending queries stay in the cache, which more than pays for sorting them.
        arcs = np.empty(len(keys), np.int32)
        arcs[rows] = np.searchsorted(self.keys[: self.filled - 1], keys[rows])
        return np.where(self.keys[arcs] == keys, arcs + 1, 0)

    def _keys(self, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return states.astype(np.int64) * len(self.arpa.words) + tokens

    def _spell(self, tokens: np.ndarray) -> str:
        return repr(" ".join(self.arpa.words[token] for token in tokens))
