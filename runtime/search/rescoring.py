"""Scoring given sentences: with a language model, or against audio with an acoustic model."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from runtime.data.tokenizer import Tokenizer, load_tokenizer
from runtime.kernels import ctc_loss
from runtime.ngram.model import NgramModel
from runtime.search.fusion import check_labels
from runtime.search.label_ngram import known_words
from runtime.specs import Ngram, Ref, SpecError
from runtime.specs.search import TextScorer

SentenceScorer: TypeAlias = Callable[[Sequence[str]], Sequence[float]]
"""Takes a batch of sentences, some perhaps empty. A language model returns natural logs, the end included."""


def load_text_scorer(spec: TextScorer | Ref, device: torch.device) -> SentenceScorer:
    match spec:
        case Ngram():
            return _load_ngram(spec)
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


def acoustic_scorer(model: Any, tokenizer: Tokenizer, encoded: Tensor) -> SentenceScorer:
    """Scores sentences against the frames [T, D] of one utterance, summed over all alignments."""

    def score(batch: list[list[int]]) -> list[float]:
        rows = [torch.tensor(labels, dtype=torch.long, device=encoded.device) for labels in batch]
        targets = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        log_probs = model.ctc_log_probs(encoded[None]).expand(len(rows), -1, -1)
        frames, lengths = torch.full((len(rows),), len(encoded)), torch.tensor([len(row) for row in rows])
        return (-ctc_loss(log_probs, targets, frames, lengths, blank=len(tokenizer))).tolist()

    return by_labels(tokenizer, score)
