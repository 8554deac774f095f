"""Language models as the rescoring of a lattice asks them: word by word, whatever their own labels are."""

import functools
import math
from collections.abc import Callable, Sequence

import torch

from runtime.lattices.rescoring import History
from runtime.search.labels import padded_labels
from runtime.search.protocols import LabelScorer, SentenceScorer
from runtime.search.sentences import score_all
from runtime.search.state import State, joined, take
from runtime.text.ngram.model import NgramModel
from runtime.text.ngram.tables import step
from runtime.text.tokenizer import Tokenizer

_BATCH_CHARACTERS = 10_000
_CACHED_STEPS = 1 << 18

_Pairs = Sequence[tuple[History, str]]


def labels_of(tokenizer: Tokenizer, word: str, is_first: bool) -> list[int] | None:
    """What a word adds to the labels of a sentence, such as a space and its letters. None if they cannot spell it."""
    if tokenizer.unknown_index is None and tokenizer.unknown_symbols(word if is_first else f"{word} {word}"):
        return None
    alone = tokenizer.encode(word)
    return alone if is_first else tokenizer.encode(f"{word} {word}")[len(alone) :]


class NgramByWords:
    """A history is the n-gram's state, and whether a word has been seen."""

    def __init__(self, lm: NgramModel, tokenizer: Tokenizer | None, penalty: Callable[[str], float]) -> None:
        """With a `tokenizer`, the LM is over its labels. Otherwise a word costs its `penalty` too."""
        self._lm, self._tokenizer, self._penalty = lm, tokenizer, penalty
        self._step = functools.lru_cache(_CACHED_STEPS)(self._score_word)

    def start(self) -> History:
        return History((self._lm.start, self._tokenizer is not None), self._lm.start)

    def extend(self, pairs: _Pairs) -> list[tuple[float, History]]:
        return [self._step(history, word) for history, word in pairs]

    def end(self, histories: Sequence[History]) -> list[float]:
        return [step(self._lm.tables, history.state, self._lm.end)[0] for history in histories]

    def _score_word(self, history: History, phrase: str) -> tuple[float, History]:
        if self._tokenizer is None:
            symbols = phrase.split()
            total = -sum(map(self._penalty, symbols), 0.0)
        else:
            labels = labels_of(self._tokenizer, phrase, is_first=bool(history.key[1]))
            symbols = [self._tokenizer.labels[label] for label in labels or ()]
            total = -math.inf if labels is None else 0.0
        state = history.state
        for token in self._lm.tokens(symbols).tolist():
            score, state = step(self._lm.tables, state, token)
            total += score
        return total, History((state, False), state)


class LabelsByWords:
    """A neural LM that goes label by label. A history is all its words, with one row of the network's state."""

    def __init__(self, scorer: LabelScorer, tokenizer: Tokenizer, device: torch.device) -> None:
        self._scorer, self._tokenizer, self._device = scorer, tokenizer, device

    def start(self) -> History:
        return History((), self._scorer.start(1))

    def extend(self, pairs: _Pairs) -> list[tuple[float, History]]:
        spelt = [labels_of(self._tokenizer, word, is_first=not history.key) for history, word in pairs]
        scores, states = self._advance([history.state for history, _ in pairs], [labels or [] for labels in spelt])
        return [
            (-math.inf if labels is None else score, History((*history.key, *word.split()), state))
            for (history, word), labels, score, state in zip(pairs, spelt, scores, states, strict=True)
        ]

    def end(self, histories: Sequence[History]) -> list[float]:
        ends = torch.full((len(histories), 1), len(self._tokenizer), device=self._device)
        return self._scorer.score(joined([history.state for history in histories]), ends)[:, 0].tolist()

    def _advance(self, states: list[State], spelt: list[list[int]]) -> tuple[list[float], list[State]]:
        """All words side by side, the longest first, so that those which are done leave from the batch's end."""
        order = sorted(range(len(spelt)), key=lambda index: -len(spelt[index]))
        labels, _ = padded_labels([spelt[index] for index in order], self._device)  # [N, U]
        totals = torch.zeros(len(order), dtype=torch.float64, device=self._device)
        state, rows, states = joined([states[index] for index in order]), len(order), list(states)
        for position in range(labels.shape[1]):
            if (unfinished := sum(len(word) > position for word in spelt)) < rows:
                state, rows = take(state, torch.arange(unfinished, device="cpu")), unfinished
            totals[:rows] += self._scorer.score(state, labels[:rows, position, None])[:, 0]
            state = self._scorer.advance(state, labels[:rows, position])
            for row, index in enumerate(order[:rows]):
                if len(spelt[index]) == position + 1:
                    states[index] = take(state, torch.tensor([row], device="cpu"))
        by_index = dict(zip(order, totals.tolist(), strict=True))
        return [by_index[index] for index in range(len(spelt))], states


class SentencesByWords:
    """A scorer that keeps no state. A word scores what it adds to those before it, which are read again each time."""

    def __init__(self, sentences: SentenceScorer, beginnings: SentenceScorer) -> None:
        """`beginnings` leaves out the end of the sentence. If it does not, the ends cancel out along a path."""
        self._sentences, self._beginnings = sentences, beginnings

    def start(self) -> History:
        return History((), 0.0)

    def extend(self, pairs: _Pairs) -> list[tuple[float, History]]:
        keys = [(*history.key, *word.split()) for history, word in pairs]
        scores = self._scores(self._beginnings, keys)
        # A beginning may be impossible where the sentence is not. Its score then waits for the next word.
        totals = [score if math.isfinite(score) else old.state for score, (old, _) in zip(scores, pairs, strict=True)]
        return [
            (total - history.state, History(key, total))
            for (history, _), key, total in zip(pairs, keys, totals, strict=True)
        ]

    def end(self, histories: Sequence[History]) -> list[float]:
        scores = self._scores(self._sentences, [history.key for history in histories])
        return [score - history.state for score, history in zip(scores, histories, strict=True)]

    @staticmethod
    def _scores(scorer: SentenceScorer, keys: Sequence[tuple[object, ...]]) -> list[float]:
        texts = [" ".join(map(str, key)) for key in keys]
        scores = score_all(scorer, texts, _BATCH_CHARACTERS)
        return [scores[text] for text in texts]
