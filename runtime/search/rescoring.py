"""Scoring given sentences: with a language model, or against audio with an acoustic model."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from runtime.data.batching import inference_batches
from runtime.data.tokenizer import Tokenizer, load_tokenizer
from runtime.errors import abridged
from runtime.models.pretrained.causal_lm import CausalLmScorer
from runtime.ngram.model import NgramModel
from runtime.search.decoding import Family, padded_labels, require
from runtime.search.fusion import check_labels
from runtime.search.label_ngram import known_words
from runtime.search.memory import halving
from runtime.specs import CausalLm, Ngram, Ref, SpecError
from runtime.specs.search import TextScorer

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.8  # the share of unknown words beyond which an LM is taken not to fit the text

SentenceScorer: TypeAlias = Callable[[Sequence[str]], Sequence[float]]
"""Takes a batch of sentences, some perhaps empty. A language model returns natural logs, the end included."""


def load_text_scorer(spec: TextScorer | Ref, device: torch.device) -> SentenceScorer:
    match spec:
        case Ngram():
            return _load_ngram(spec)
        case CausalLm():
            return CausalLmScorer(spec, device)
        case Ref():
            return spec.build(device=device)
    raise SpecError(f"There is no way to rescore with {type(spec).__name__}. Name a scorer of your own with a Ref.")


def _load_ngram(spec: Ngram) -> SentenceScorer:
    lm = NgramModel.load(spec.file)
    if spec.vocabulary is not None:
        tokenizer = load_tokenizer(spec.vocabulary)
        check_labels(lm, tokenizer, spec.file)
        return by_labels(tokenizer, lambda batch: [lm.score(tokenizer.labels[i] for i in labels) for labels in batch])
    return _WordNgramScorer(lm, spec)


class _WordNgramScorer:
    """Warns once if the LM lacks most words, as one in another case or over labels does."""

    def __init__(self, lm: NgramModel, spec: Ngram) -> None:
        self._lm, self._spec, self._known, self._has_warned = lm, spec, known_words(lm), False

    def __call__(self, sentences: Sequence[str]) -> list[float]:
        split = [sentence.split() for sentence in sentences]
        unknown = [[word for word in words if word not in self._known] for words in split]
        self._warn_of([word for words in unknown for word in words], sum(map(len, split)))
        return [
            self._lm.score(words) - self._spec.unknown_penalty * len("".join(lacking).encode())
            for words, lacking in zip(split, unknown, strict=True)
        ]

    def _warn_of(self, unknown: list[str], words: int) -> None:
        if len(unknown) > _MOST_UNKNOWN * words and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s lacks %d of %d words, such as %s. Is it in another case, or over labels and given no vocabulary?",
                self._spec.file,
                len(unknown),
                words,
                abridged(map(repr, dict.fromkeys(unknown)), 5),
            )


def by_labels(tokenizer: Tokenizer, score_labels: Callable[[list[list[int]]], Sequence[float]]) -> SentenceScorer:
    """A scorer of sentences from one of label sequences. A sentence that the labels cannot spell scores -inf."""

    def score(sentences: Sequence[str]) -> list[float]:
        has_unknown = tokenizer.unknown_index is not None
        possible = [sentence for sentence in sentences if has_unknown or not tokenizer.unknown_symbols(sentence)]
        values = score_labels([tokenizer.encode(sentence) for sentence in possible]) if possible else []
        scores = dict(zip(possible, values, strict=True))
        return [scores.get(sentence, -math.inf) for sentence in sentences]

    return score


def neural_lm_scorer(lm: Any, tokenizer: Tokenizer, device: torch.device) -> SentenceScorer:
    require(lm, ["sentence_log_probs"], "score sentences")
    return by_labels(tokenizer, lambda batch: lm.sentence_log_probs(*padded_labels(batch, device)).tolist())


def acoustic_scorer(family: Family, tokenizer: Tokenizer, frames: Tensor) -> SentenceScorer:
    """Scores sentences against the encoded `frames` [T, D] of one utterance, summed over all alignments."""
    return by_labels(tokenizer, lambda batch: family.force(frames, *padded_labels(batch, frames.device)).tolist())


def score_all(scorer: SentenceScorer, sentences: Iterable[str], batch_characters: int) -> dict[str, float]:
    """The score of each distinct sentence. They are scored in batches of similar lengths."""
    distinct = list(dict.fromkeys(sentences))
    scores: dict[str, float] = {}
    for indices in inference_batches(np.array([len(sentence) + 1 for sentence in distinct]), batch_characters):
        batch = [distinct[index] for index in indices]
        values = halving(scorer, batch)
        if len(values) != len(batch):
            raise SpecError(f"The scorer gave {len(values)} scores for {len(batch)} sentences. Return one for each.")
        scores.update(zip(batch, map(float, values), strict=True))
    return scores
