"""Scoring given sentences: with a language model, or against audio with an acoustic model."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from runtime.data.batching import inference_batches
from runtime.data.tokenizer import Tokenizer, load_tokenizer
from runtime.ngram.model import NgramModel
from runtime.pretrained.causal_lm import CausalLmScorer
from runtime.search.families import Family, padded_labels, require
from runtime.search.fusion import check_labels
from runtime.search.label_ngram import known_words
from runtime.search.memory import halving
from runtime.specs import CausalLm, Ngram, Ref, SpecError
from runtime.specs.search import TextScorer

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
    known = known_words(lm)

    def score(words: list[str]) -> float:
        return lm.score(words) - spec.unknown_penalty * sum(len(word.encode()) for word in words if word not in known)

    return lambda sentences: [score(sentence.split()) for sentence in sentences]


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
        scores.update(zip(batch, map(float, halving(scorer, batch)), strict=True))
    return scores
