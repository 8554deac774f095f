"""From audio to N-best lists: a model, a search spec, and all that the spec names, loaded once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from runtime.data.tokenizer import Tokenizer
from runtime.errors import MeropeError
from runtime.models.base import zero_padding
from runtime.search.beam import BeamSettings
from runtime.search.ctc_prefix import CtcPrefixSearch
from runtime.search.ctc_scorer import CtcPrefixScorer
from runtime.search.decoder_check import check_decoder
from runtime.search.decoding import AttentionFamily, CtcFamily, TransducerFamily, family_of
from runtime.search.fusion import load_label_prior, load_neural_lm, load_ngram
from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.search.label_scorers import LabelScorer, NgramScorer, TableScorer
from runtime.specs import BeamSearch, Ngram, Search, SpecError, TrainedModel


class Word(NamedTuple):
    text: str
    start: float  # seconds into the utterance
    end: float
    confidence: float  # the product of its labels' probabilities


class Recognizer:
    """`recognizer(audio, lengths)` is `search` after `encode`. The model is in evaluation mode, on its device."""

    def __init__(self, model: Any, tokenizer: Tokenizer, search: Search) -> None:
        self.model, self.tokenizer, self._spec, self._scales = model, tokenizer, search, search.all_scales()
        self._device = next((parameter.device for parameter in model.parameters()), torch.device("cpu"))
        self._family = family_of(model, self._device)
        if isinstance(self._family, TransducerFamily):
            check_decoder(model.predictor, model.num_classes, self._device)
        self._prefix_search: CtcPrefixSearch | None = None
        self._scorers: dict[str, LabelScorer] = {}
        if isinstance(search, BeamSearch):
            self._load_fused(search)

    def __call__(self, audio: Tensor, lengths: Tensor) -> list[dict[str, Hypothesis]]:
        return self.search(*self.encode(audio, lengths))

    @torch.no_grad()
    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D], with zeros for padding, and their lengths."""
        encoded, lengths = self.model.encode(audio, lengths)
        return zero_padding(encoded, lengths), lengths

    @torch.no_grad()
    def search(self, encoded: Tensor, lengths: Tensor) -> list[dict[str, Hypothesis]]:
        """For each utterance, at least one hypothesis: they are keyed by their words, best first.

        Of those that cut the same words into different labels, only the best is kept.
        """
        results = []
        for hypotheses in self._label_lists(encoded, lengths):
            if not hypotheses or not math.isfinite(hypotheses[0].scores["am"]):
                raise MeropeError("The scores are NaN or infinite. A training has diverged, or the audio holds NaN.")
            by_words: dict[str, Hypothesis] = {}
            for hypothesis in hypotheses:
                by_words.setdefault(self.tokenizer.decode(hypothesis.labels), hypothesis)
            results.append(by_words)
        return results

    @torch.no_grad()
    def time_words(self, frames: Tensor, labels: Sequence[int]) -> list[Word]:
        """The words of a hypothesis that was found for `frames` [T, D], by forced alignment."""
        times = self._family.align(frames, labels) if labels else []
        seconds, words = self.model.frame_seconds, []
        for text, begin, end in self.tokenizer.word_spans(labels):
            confidence = math.exp(sum(time.log_prob for time in times[begin:end]))
            words.append(Word(text, times[begin].start * seconds, times[end - 1].end * seconds, confidence))
        return words

    def _load_fused(self, search: BeamSearch) -> None:
        labels, device = len(self.tokenizer), self._device
        self._pruning = Pruning(search.size, search.threshold, search.candidates)
        if search.ctc and not isinstance(self._family, AttentionFamily):
            raise SpecError(f"BeamSearch(ctc=True) is for attention models, not for {type(self.model).__name__}.")
        if search.internal_lm:
            self._scorers["ilm"] = self._family.internal_lm()
        ngram = load_ngram(search.lm, self.tokenizer) if isinstance(search.lm, Ngram) else None
        prior = load_label_prior(search.prior, self.tokenizer) if search.prior else None
        if isinstance(search.lm, TrainedModel):
            self._scorers["lm"] = load_neural_lm(search.lm, self.tokenizer, device)
        elif isinstance(self._family, CtcFamily):
            self._prefix_search = CtcPrefixSearch(labels, self._pruning, self._scales, ngram, prior)
        elif ngram is not None:
            self._scorers["lm"] = NgramScorer(ngram, labels, device)
        if prior is not None:
            self._scorers["prior"] = TableScorer(prior, device)
        self._scorers["length"] = TableScorer(np.ones(labels), device)

    def _label_lists(self, encoded: Tensor, lengths: Tensor) -> list[list[Hypothesis]]:
        if self._prefix_search is not None:
            utterances = zip(self.model.ctc_log_probs(encoded).float().cpu().numpy(), lengths.tolist(), strict=True)
            return [self._prefix_search(log_probs[:length]) for log_probs, length in utterances]
        max_labels = self._max_labels(lengths)
        if not isinstance(self._spec, BeamSearch):
            return [[hypothesis] for hypothesis in self._family.greedy(encoded, lengths, max_labels)]
        scorers = dict(self._scorers)
        if self._spec.ctc:
            scorers["ctc"] = CtcPrefixScorer(self.model.ctc_log_probs(encoded), lengths)
        return self._family.beam_search(
            encoded, lengths, BeamSettings(scorers, self._scales, self._pruning, max_labels)
        )

    def _max_labels(self, lengths: Tensor) -> Tensor:
        if self._family.is_limited_by_frames():
            return lengths
        return (lengths.double() * self.model.frame_seconds * self._spec.max_labels_per_second).ceil().long()
