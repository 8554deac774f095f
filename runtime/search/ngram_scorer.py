"""The scorer that `Ngram` builds: for whole sentences, and label by label."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from runtime.errors import abridged
from runtime.jit import jit
from runtime.lattices.rescoring import WordLm
from runtime.search.fusing import LoadedNgram
from runtime.search.label_ngram import BETWEEN_WORDS, LabelNgram, append_label, end_sentence
from runtime.search.sentences import by_labels
from runtime.search.state import State
from runtime.search.word_lms import NgramByWords
from runtime.specs import Ngram
from runtime.text.tokenizer import Tokenizer
from runtime.transfers import to_device

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.8  # the share of unknown words beyond which an LM is taken not to fit the text


class NgramLm(LoadedNgram):
    def __init__(self, spec: Ngram, device: torch.device) -> None:
        super().__init__(spec)
        self._device, self._has_warned = device, False

    def __call__(self, sentences: Sequence[str]) -> Sequence[float]:
        if (tokenizer := self._tokenizer) is not None:
            self._check_labels(tokenizer)
            labels = tokenizer.labels
            return by_labels(tokenizer, lambda batch: [self._lm.score(labels[i] for i in x) for x in batch])(sentences)
        split = [sentence.split() for sentence in sentences]
        unknown = [[word for word in words if word not in self._words] for words in split]
        self._warn_of([word for words in unknown for word in words], sum(map(len, split)))
        return [
            self._lm.score(words) - self._spec.unknown_penalty * len("".join(lacking).encode())
            for words, lacking in zip(split, unknown, strict=True)
        ]

    def by_words(self) -> WordLm:
        if self._tokenizer is not None:
            self._check_labels(self._tokenizer)
        return NgramByWords(self._lm, self._tokenizer, self._penalty)

    def _penalty(self, word: str) -> float:
        return 0.0 if word in self._words else self._spec.unknown_penalty * len(word.encode())

    def label_scorer(self, tokenizer: Tokenizer) -> "NgramScorer":
        ngram = self.label_ngram(tokenizer)
        return NgramScorer(ngram, len(tokenizer), self._device, self.by_words() if self._tokenizer is None else None)

    def _warn_of(self, unknown: list[str], words: int) -> None:
        """Once, if the LM lacks most words, as one in another case or over labels does."""
        if len(unknown) > _MOST_UNKNOWN * words and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s lacks %d of %d words, such as %s. Is it in another case, or over labels and given no vocabulary?",
                self._spec.file,
                len(unknown),
                words,
                abridged(map(repr, dict.fromkeys(unknown)), 5),
            )


class NgramScorer:
    """An n-gram LM over labels or over words. Its state is [N, 2], on the host: context and spelling."""

    def __init__(self, lm: LabelNgram, labels: int, device: torch.device, by_words: WordLm | None = None) -> None:
        """`by_words` is the same LM, if it is over words."""
        self.ngram, self.by_words, self._end, self._device = lm, by_words, labels, device

    def compile(self) -> None:
        """Now rather than in the first search, so that timings leave it out."""
        label = torch.zeros(1, dtype=torch.long)
        self.score(self.advance(self.start(1), label), label[None])

    def start(self, rows: int) -> State:
        return torch.tensor([self.ngram.start_context, BETWEEN_WORDS], device="cpu").repeat(rows, 1)

    def contexts(self, state: State) -> Tensor:
        return state[:, 0]

    def advance(self, state: State, labels: Tensor) -> State:
        return torch.from_numpy(_advance_ngram(self.ngram, _array(state), _array(labels)))

    def score(self, state: State, labels: Tensor) -> Tensor:
        scores = _score_ngram(self.ngram, _array(state), _array(labels), self._end)
        return to_device(torch.from_numpy(scores), self._device)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().contiguous().numpy()


@jit
def _advance_ngram(lm: LabelNgram, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    advanced = np.empty_like(states)
    for row in range(len(states)):
        advanced[row, 0], advanced[row, 1], _ = append_label(lm, states[row, 0], states[row, 1], labels[row])
    return advanced


@jit
def _score_ngram(lm: LabelNgram, states: np.ndarray, labels: np.ndarray, end: int) -> np.ndarray:
    scores = np.empty(labels.shape)
    for row in range(len(states)):
        context, spelling = states[row, 0], states[row, 1]
        for column, label in enumerate(labels[row]):
            if label == end:
                scores[row, column] = end_sentence(lm, context, spelling)
            else:
                scores[row, column] = append_label(lm, context, spelling, label)[2]
    return scores
