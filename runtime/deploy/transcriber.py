"""From recordings in memory to results that JSON can hold."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from runtime.data.batch import INPUT, collate
from runtime.data.batching import inference_batches
from runtime.errors import DataError
from runtime.models.base import Model
from runtime.search.hypothesis import Hypothesis, combine
from runtime.search.memory import halving
from runtime.search.recognizer import Recognizer
from runtime.specs import Search
from runtime.text.tokenizer import Tokenizer

Result = dict[str, Any]
_LOUDEST = 1e12  # far beyond 32-bit integer samples; the energy of louder ones overflows


class Transcriber:
    def __init__(
        self, model: Model, tokenizer: Tokenizer, search: Search, batch_size: int = 2_000_000, max_seqs: int = -1
    ) -> None:
        """`batch_size` is in padded samples."""
        self._recognizer, self._scales = Recognizer(model, tokenizer, search), search.all_scales()
        self.sample_rate, self._device = self._recognizer.sample_rate, self._recognizer.device
        self._limits = batch_size, max_seqs

    def __call__(self, recordings: Sequence[np.ndarray]) -> list[Result]:
        """For the samples of each recording: its "text", its "duration", and its "nbest" list, best first."""
        results: dict[int, Result] = {}
        padded = np.array([max(len(samples), self._recognizer.min_samples) for samples in recordings])
        for indices in inference_batches(padded, *self._limits):
            found = halving(functools.partial(self._recognize, recordings), indices.tolist())
            results.update(zip(indices.tolist(), found, strict=True))
        return [results[index] for index in range(len(recordings))]

    def _recognize(self, recordings: Sequence[np.ndarray], indices: Sequence[int]) -> list[Result]:
        batch = collate(list(map(str, indices)), [{INPUT: recordings[index]} for index in indices]).to(self._device)
        lists = self._recognizer(batch.audio, batch.audio_lengths)
        return [self._result(found, len(recordings[index])) for index, found in zip(indices, lists, strict=True)]

    def _result(self, hypotheses: dict[str, Hypothesis], samples: int) -> Result:
        nbest = [
            {
                "text": words,
                "score": _finite(combine(hypothesis.scores, self._scales)),
                "scores": {name: _finite(score) for name, score in hypothesis.scores.items()},
            }
            for words, hypothesis in hypotheses.items()
        ]
        return {"text": next(iter(hypotheses), ""), "duration": samples / self.sample_rate, "nbest": nbest}


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None


def require_finite(samples: np.ndarray, name: str) -> np.ndarray:
    """One such recording would fail its whole batch."""
    if not (np.abs(samples) < _LOUDEST).all():
        raise DataError(f"{name} holds samples that are NaN, infinite or absurdly large")
    return samples
