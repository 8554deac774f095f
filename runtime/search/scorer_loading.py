"""Loading what is fused with an acoustic model, or rescores its hypotheses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from runtime.errors import DataError
from runtime.formats.priors import read_prior
from runtime.formats.text import FilePath
from runtime.lattices.rescoring import WordLm
from runtime.models.base import Model
from runtime.models.building import load_model
from runtime.parts import build_part
from runtime.search.decoding import Decoding
from runtime.search.labels import padded_labels
from runtime.search.ngram_scorer import NgramLm
from runtime.search.protocols import BeginningScorer, FusableScorer, LabelScorer, SentenceScorer
from runtime.search.sentences import by_labels, require_same_labels
from runtime.search.word_lms import LabelsByWords, SentencesByWords
from runtime.specs import Ngram, Ref, TextScorer, TrainedModel
from runtime.text.tokenizer import Tokenizer

LOWEST_LOG_PRIOR = -20.0  # subtracting the prior of a label that was never seen must not make it certain


def load_text_scorer(spec: TextScorer | Ref, device: torch.device) -> SentenceScorer:
    return build_part(spec, SentenceScorer, {"device": device})


def load_label_scorer(spec: TextScorer | TrainedModel | Ref, tokenizer: Tokenizer, device: torch.device) -> LabelScorer:
    """The LM as a scorer of `tokenizer`'s labels."""
    if not isinstance(spec, TrainedModel):
        return build_part(spec, FusableScorer, {"device": device}).label_scorer(tokenizer)
    lm, lm_tokenizer = load_model(spec.model_def, spec.vocabulary, spec.checkpoint, device)
    require_same_labels(lm_tokenizer, tokenizer, spec.checkpoint)
    return lm.label_scorer()


def load_word_lm(spec: TextScorer | TrainedModel | Ref, device: torch.device, sample: Sequence[str] = ()) -> WordLm:
    """The LM as it rescores lattices. An n-gram warns if it lacks most words of the `sample` of their sentences."""
    if isinstance(spec, Ngram):
        ngram = NgramLm(spec, device)
        ngram(sample)
        return ngram.by_words()
    if isinstance(spec, TrainedModel):
        lm, tokenizer = load_model(spec.model_def, spec.vocabulary, spec.checkpoint, device)
        return LabelsByWords(lm.label_scorer(), tokenizer, device)
    if isinstance(spec, TextScorer) and spec.scores_beginnings:
        scorer = build_part(spec, BeginningScorer, {"device": device})
        return SentencesByWords(scorer, scorer.beginnings)
    sentences = load_text_scorer(spec, device)
    return SentencesByWords(sentences, sentences)


def neural_lm_scorer(lm: Model, tokenizer: Tokenizer, device: torch.device) -> SentenceScorer:
    return by_labels(tokenizer, lambda batch: lm.sentence_log_probs(*padded_labels(batch, device)).tolist())


def acoustic_scorer(decoding: Decoding, tokenizer: Tokenizer, frames: Tensor) -> SentenceScorer:
    """Scores sentences against the encoded `frames` [T, D] of one utterance, summed over all alignments."""
    return by_labels(
        tokenizer, lambda batch: decoding.forced_scores(frames, *padded_labels(batch, frames.device)).tolist()
    )


def load_label_prior(file: FilePath, tokenizer: Tokenizer) -> np.ndarray:
    """[V] log probabilities of the labels, given that a frame is not blank.

    Counting the prior once for each label, not for each frame, makes it the same for all alignments. A hypothesis's
    score is then linear in the prior's scale, so a scale tuned on N-best lists means the same in the next search.
    """
    log_prior = read_prior(file).astype(np.float64)
    if len(log_prior) != len(tokenizer) + 1:
        raise DataError(
            f"The prior {file} has {len(log_prior)} values, but the model has {len(tokenizer)} labels and the blank. "
            "Compute the prior with this model."
        )
    labels = np.maximum(log_prior[:-1], LOWEST_LOG_PRIOR)
    return labels - np.logaddexp.reduce(labels)
