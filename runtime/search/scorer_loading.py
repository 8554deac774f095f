"""Loading what is fused with an acoustic model, or rescores its hypotheses."""

from collections.abc import Sequence

import torch
from torch import Tensor

from runtime.lattices.rescoring import WordLm
from runtime.models.base import Model
from runtime.models.building import load_model
from runtime.parts import build_part
from runtime.search.decoding import Decoding
from runtime.search.fusing import require_same_labels
from runtime.search.labels import padded_labels
from runtime.search.lexicon.forced import pronunciation_scorer
from runtime.search.ngram_scorer import NgramLm
from runtime.search.protocols import BeginningScorer, FusableScorer, LabelScorer, SentenceScorer
from runtime.search.sentences import by_labels
from runtime.search.word_lms import LabelsByWords, SentencesByWords
from runtime.specs import Ngram, Ref, TextScorer, TrainedModel
from runtime.text.tokenizer import Tokenizer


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
    if tokenizer.phones is not None and decoding.topology is not None:
        return pronunciation_scorer(decoding, tokenizer, frames)
    return by_labels(
        tokenizer, lambda batch: decoding.forced_scores(frames, *padded_labels(batch, frames.device)).tolist()
    )
