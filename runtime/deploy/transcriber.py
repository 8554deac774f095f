"""A model of torch's, with its search, for recordings in memory."""

import functools
from collections.abc import Sequence

import numpy as np

from runtime.data.batch import INPUT, collate
from runtime.data.batching import inference_batches
from runtime.longform.transcript import Alternative, Recognition
from runtime.models.base import Model
from runtime.search.hypothesis import combine
from runtime.search.memory import halving
from runtime.search.recognizer import Recognizer
from runtime.specs import Search
from runtime.text.tokenizer import Tokenizer

_CPU_BATCH_SECONDS = 30  # more take gigabytes in wav2vec 2.0. Whisper's decoder gains from a few windows at once.


class Transcriber:
    """The `PieceRecognizer` of `runtime.longform`."""

    def __init__(
        self, model: Model, tokenizer: Tokenizer, search: Search, batch_size: int = 2_000_000, max_seqs: int = -1
    ) -> None:
        """`batch_size` is in padded samples."""
        self._recognizer, self._scales = Recognizer(model, tokenizer, search), search.all_scales()
        self.sample_rate, self._device = self._recognizer.sample_rate, self._recognizer.device
        max_samples = self._recognizer.max_samples
        self.max_seconds = None if max_samples is None else max_samples / self.sample_rate
        self.trained_seconds = model.trained_seconds
        if self._device.type == "cpu":
            batch_size = min(batch_size, max(_CPU_BATCH_SECONDS * self.sample_rate, 4 * self._recognizer.min_samples))
        self._limits = batch_size, max_seqs

    def recognize(self, pieces: Sequence[np.ndarray], timed: bool) -> list[Recognition]:
        results: dict[int, Recognition] = {}
        padded = np.array([max(len(samples), self._recognizer.min_samples) for samples in pieces])
        for indices in inference_batches(padded, *self._limits):
            found = halving(functools.partial(self._recognize_batch, pieces, timed), indices.tolist())
            results.update(zip(indices.tolist(), found, strict=True))
        return [results[index] for index in range(len(pieces))]

    def _recognize_batch(self, pieces: Sequence[np.ndarray], timed: bool, indices: Sequence[int]) -> list[Recognition]:
        batch = collate(list(map(str, indices)), [{INPUT: pieces[index]} for index in indices]).to(self._device)
        encoded, lengths = self._recognizer.encode(batch.audio, batch.audio_lengths)
        results = []
        for found, frames, length in zip(self._recognizer.search(encoded, lengths), encoded, lengths, strict=True):
            nbest = [Alternative(text, combine(each.scores, self._scales), each.scores) for text, each in found.items()]
            words = self._recognizer.time_words(frames[:length], found[nbest[0].text].labels) if timed else []
            results.append(Recognition(nbest, words))
        return results
