"""Filling a model's tables from the blocks of an ARPA file, order by order, since an n-gram refers to shorter ones.

Besides the tables, this takes 20 bytes for each n-gram of the order at hand, or 16 in the highest.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runtime.errors import DataError
from runtime.formats.arpa import END, START, UNKNOWN, UNKNOWN_SPELLINGS, ArpaBlocks, Ngrams, by_order
from runtime.jit import jit
from runtime.text.ngram.sorting import sort_by_key
from runtime.text.ngram.tables import ARC, NO_ARC, STATE, Tables, find_arc, step

_LOG10_PROB_OF_UNLISTED_UNKNOWN = -100.0  # KenLM's choice
_MOST_NGRAMS = 2**31 - 3
_NO_STATE = 0  # no n-gram leads to the empty history


class _Unsorted(NamedTuple):
    """The n-grams of one length, in the order of the file."""

    histories: np.ndarray  # the state of all but the last word
    tokens: np.ndarray
    log_probs: np.ndarray
    log_backoffs: np.ndarray  # empty for the highest order


def build_tables(arpa: ArpaBlocks) -> tuple[list[str], Tables]:
    """Also gives the word of each token. The unknown word comes first, whether the file lists it or not."""
    for marker in (START, END):
        if marker not in arpa.words:
            raise DataError(f"it has no 1-gram {marker}, so it cannot score sentences.")
    if sum(arpa.counts) > _MOST_NGRAMS:
        raise DataError(f"it announces more than {_MOST_NGRAMS:,} n-grams. Prune it.")
    builder = _Builder(_with_unknown(arpa))
    return builder.words, builder.build()


def _with_unknown(arpa: ArpaBlocks) -> ArpaBlocks:
    if any(word in arpa.words for word in UNKNOWN_SPELLINGS):
        return arpa
    scores = np.array([[_LOG10_PROB_OF_UNLISTED_UNKNOWN], [0]], np.float32)
    unigram = Ngrams(np.array([[len(arpa.words)]], np.int32), scores[0], scores[1])
    counts = [arpa.counts[0] + 1, *arpa.counts[1:]]
    return ArpaBlocks([*arpa.words, UNKNOWN], counts, itertools.chain([unigram], arpa.blocks))


class _Builder:
    def __init__(self, arpa: ArpaBlocks) -> None:
        unknown = next(arpa.words.index(word) for word in UNKNOWN_SPELLINGS if word in arpa.words)
        self.words = [arpa.words[unknown], *arpa.words[:unknown], *arpa.words[unknown + 1 :]]
        self._renumbered = np.insert(np.arange(1, len(self.words), dtype=np.int32), unknown, 0)
        self._arpa = arpa
        self._tables = Tables(np.zeros(sum(arpa.counts), ARC), np.zeros(sum(arpa.counts[:-1]) + 2, STATE))
        self._first_states = [0, *itertools.accumulate(arpa.counts, initial=1)]  # of the histories of each length

    def build(self) -> Tables:
        for n, blocks in by_order(self._arpa.blocks_with_progress()):
            self._add_order(n, blocks)
        return self._tables

    def _add_order(self, n: int, blocks: Iterable[Ngrams]) -> None:
        ngrams = self._collect(n, blocks)
        first_state, end_state = self._first_states[n - 1 : n + 1]
        _place_arcs(self._tables, ngrams, sort_by_key(ngrams.tokens, len(self.words)), first_state, end_state)
        repeated = _link_arcs(self._tables, first_state, end_state)
        if repeated != NO_ARC:
            raise DataError(f"the {n}-gram {self._spell(self._tokens_of(repeated, n))} is listed twice.")

    def _collect(self, n: int, blocks: Iterable[Ngrams]) -> _Unsorted:
        count, is_highest = self._arpa.counts[n - 1], n == len(self._arpa.counts)
        histories, last_tokens = np.zeros((2, count), np.int32)
        log_probs, log_backoffs = np.empty(count, np.float32), np.empty(0 if is_highest else count, np.float32)
        rows = slice(0, 0)
        for block in blocks:
            rows, tokens = slice(rows.stop, rows.stop + len(block.tokens)), self._renumbered[block.tokens]
            if n > 1:
                _find_histories(self._tables, tokens, histories[rows])
                if len(lacking := tokens[histories[rows] == _NO_STATE]):
                    raise DataError(
                        f"it lists {self._spell(lacking[0])} but not every n-gram that this one begins with."
                    )
            last_tokens[rows], log_probs[rows] = tokens[:, -1], block.log10_probs * math.log(10)
            if not is_highest:
                log_backoffs[rows] = block.log10_backoffs * math.log(10)
        return _Unsorted(histories, last_tokens, log_probs, log_backoffs)

    def _tokens_of(self, arc: int, n: int) -> list[int]:
        first_arcs = self._tables.states["first_arc"][: self._first_states[n]]
        state = int(np.searchsorted(first_arcs, arc, side="right")) - 1
        return [*(self._tokens_of(state - 1, n - 1) if n > 1 else []), self._tables.arcs["token"][arc]]

    def _spell(self, tokens: Iterable[int]) -> str:
        return repr(" ".join(self.words[token] for token in tokens))


@jit(_nrt=False)
def _find_histories(tables: Tables, tokens: np.ndarray, histories: np.ndarray) -> None:
    """The state of all but the last word of each n-gram in `tokens` [count, n], or _NO_STATE."""
    for row in range(len(tokens)):
        histories[row] = tokens[row, 0] + 1
    for column in range(1, tokens.shape[1] - 1):  # outermost, so that the processor can overlap the rows' cache misses
        for row in range(len(tokens)):
            if histories[row] != _NO_STATE:
                histories[row] = find_arc(tables, histories[row], tokens[row, column]) + 1


@jit(_nrt=False)
def _place_arcs(tables: Tables, ngrams: _Unsorted, by_token: np.ndarray, first_state: int, end_state: int) -> None:
    """A counting sort by history, which keeps the order of the rows `by_token` within each."""
    arcs, states = tables
    end = end_state - 1  # Each shorter n-gram is a state, as is the empty history.
    states[first_state].first_arc = 0
    for history in ngrams.histories:
        states[history].first_arc += 1
    for state in range(first_state, end_state + 1):
        end += states[state].first_arc
        states[state].first_arc = end
    for index in range(len(by_token) - 1, -1, -1):  # Each state's arcs are filled in from their end.
        row = by_token[index]
        history = states[ngrams.histories[row]]
        history.first_arc -= 1
        arc = history.first_arc
        arcs[arc].token, arcs[arc].log_prob = ngrams.tokens[row], ngrams.log_probs[row]
        if len(ngrams.log_backoffs):
            states[arc + 1].log_backoff = ngrams.log_backoffs[row]


@jit(_nrt=False)
def _link_arcs(tables: Tables, first_state: int, end_state: int) -> int:
    """Say where the arcs of these states lead, and what backs off where. Returns an arc that repeats one, if any."""
    arcs, states = tables
    for state in range(first_state, end_state):
        first = states[state].first_arc
        for arc in range(first, states[state + 1].first_arc):
            if arc > first and arcs[arc].token == arcs[arc - 1].token:
                return arc
            # Pruning can have removed the suffix that is a word shorter; then `step` backs off to the next.
            suffix = step(tables, states[state].shorter, arcs[arc].token)[1] if state else 0
            if arc + 2 < len(states):
                arcs[arc].target, states[arc + 1].shorter = arc + 1, suffix
            else:
                arcs[arc].target = suffix
    return NO_ARC
