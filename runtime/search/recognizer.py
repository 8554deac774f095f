"""From audio to N-best lists: a model, a search spec, and all that the spec names, loaded once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from runtime.data.tokenizer import Tokenizer
from runtime.errors import MeropeError
from runtime.search.ctc_prefix import CtcPrefixSearch
from runtime.search.fusion import load_label_prior, load_ngram
from runtime.search.greedy import greedy_ctc
from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.specs.search import BeamSearch, Search


class Recognizer:
    def __init__(self, model: Any, tokenizer: Tokenizer, search: Search) -> None:
        self.model, self.tokenizer, self.scales = model, tokenizer, search.all_scales()
        self._prefix_search = None
        if isinstance(search, BeamSearch):
            lm = load_ngram(search.lm, tokenizer) if search.lm else None
            prior = load_label_prior(search.prior, tokenizer) if search.prior else None
            pruning = Pruning(search.size, search.threshold, search.candidates)
            self._prefix_search = CtcPrefixSearch(len(tokenizer), pruning, self.scales, lm, prior)
            self._prefix_search(np.zeros((1, len(tokenizer) + 1)))  # compiles now, so that timings leave it out

    @torch.no_grad()
    def __call__(self, audio: Tensor, lengths: Tensor) -> list[dict[str, Hypothesis]]:
        """For each utterance of `audio` [B, samples]: the hypotheses by their words, best first."""
        encoded, lengths = self.model.encode(audio, lengths)
        log_probs = self.model.ctc_log_probs(encoded)
        if log_probs.isnan().any():
            raise MeropeError("The model's output is NaN. Its training has diverged, or the audio holds NaN.")
        if self._prefix_search is None:
            lists = [[hypothesis] for hypothesis in greedy_ctc(log_probs, lengths)]
        else:
            utterances = zip(log_probs.cpu().numpy(), lengths.tolist(), strict=True)
            lists = [self._prefix_search(frames[:length]) for frames, length in utterances]
        return [self._by_words(hypotheses) for hypotheses in lists]

    def _by_words(self, hypotheses: list[Hypothesis]) -> dict[str, Hypothesis]:
        """Of hypotheses that cut the same words into different labels, only the best is kept."""
        by_words: dict[str, Hypothesis] = {}
        for hypothesis in hypotheses:
            by_words.setdefault(self.tokenizer.decode(hypothesis.labels), hypothesis)
        return by_words
