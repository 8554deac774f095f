"""Scoring sentences with a left-to-right language model of transformers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from runtime.data.batching import inference_batches
from runtime.errors import DataError
from runtime.models.pretrained.loading import load, load_weights, location
from runtime.specs import CausalLm

_BATCH_TOKENS = 1024  # Each takes a float for every entry of the vocabulary, twice: 400 MB in all for GPT-2.


class _Window(NamedTuple):
    """As much of a sentence as the model can read at once."""

    sentence: int
    tokens: list[int]
    context: int  # so many of them are read but not scored


class CausalLmScorer:
    """The natural-log probability of each sentence and its ending."""

    def __init__(self, spec: CausalLm, device: torch.device) -> None:
        model, _ = load_weights("AutoModelForCausalLM", spec.source)
        self.spec, self.device, self.model = spec, device, model.to(device).eval()
        self.tokenizer = load("AutoTokenizer", spec.source)
        self.start, self.end = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        if self.end is None or not self._encode("a"):
            raise DataError(
                f"{location(spec.source)} has no tokenizer with an end-of-text token. "
                "Choose a left-to-right model, and save its tokenizer beside it."
            )
        self.window = getattr(model.config, "max_position_embeddings", None) or _BATCH_TOKENS

    def __call__(self, sentences: Sequence[str]) -> list[float]:
        return self._scores(sentences, self.spec.ending)

    def beginnings(self, sentences: Sequence[str]) -> list[float]:
        return self._scores(sentences, ending="")

    @torch.no_grad()
    def _scores(self, sentences: Sequence[str], ending: str | None) -> list[float]:
        windows = [window for number, text in enumerate(sentences) for window in self._windows(number, text, ending)]
        scores = [0.0] * len(sentences)
        for indices in inference_batches(np.array([len(window.tokens) for window in windows]), _BATCH_TOKENS):
            batch = [windows[index] for index in indices]
            for window, score in zip(batch, self._score(batch), strict=True):
                scores[window.sentence] += score
        return scores

    def _windows(self, number: int, sentence: str, ending: str | None) -> Iterator[_Window]:
        """One, unless the sentence is too long. Then each further one begins with half a window of context."""
        tokens, scored = self._tokens(sentence, ending)
        while scored < len(tokens):
            first = 0 if scored < self.window else scored - self.window // 2
            yield _Window(number, tokens[first : first + self.window], scored - first)
            scored = first + self.window

    def _tokens(self, sentence: str, ending: str | None) -> tuple[list[int], int]:
        """All tokens, and how many of them are context."""
        written = {"keep": sentence, "lower": sentence.lower(), "sentence": sentence.capitalize()}[self.spec.case]
        prefix = self.spec.prefix.rstrip(" ")  # Tokenizers join a space to the word after it.
        text = self.spec.prefix[len(prefix) :] + written
        context = [self.end if self.start is None else self.start, *self._encode(prefix)]
        scored = [*self._encode(text), self.end] if ending is None else self._encode(text + ending)
        return context + scored, len(context)

    def _encode(self, text: str) -> list[int]:
        """A label such as "</s>" in a hypothesis stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def _score(self, windows: list[_Window]) -> list[float]:
        """Padding stands on the right, where no real token of a left-to-right model can see it."""
        rows = [torch.tensor(window.tokens) for window in windows]
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)  # [B, U]
        inputs, targets = tokens[:, :-1], tokens[:, 1:]
        logits = self.model(inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits  # [B, U - 1, V]
        losses = nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        return [
            -sum(row[window.context - 1 : len(window.tokens) - 1])
            for window, row in zip(windows, losses.view_as(targets).tolist(), strict=True)
        ]
