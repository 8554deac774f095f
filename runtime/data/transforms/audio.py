"""What our transforms of the waveform share."""

import abc

import numpy as np

from runtime.data.batch import INPUT
from runtime.data.transforms.base import Example, UtteranceTransform
from runtime.errors import DataError
from runtime.formats.audio import Samples


class AudioTransform(UtteranceTransform):
    """Changes the samples of some utterances, and keeps their number."""

    def __init__(self, probability: float) -> None:
        self.probability = probability

    @abc.abstractmethod
    def change(self, samples: Samples, rng: np.random.Generator) -> Samples:
        """[time] to [time]. There is at least one sample."""

    def apply(self, example: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        audio = example.streams[INPUT]
        if audio.size != len(audio):  # a model may have declared it as [time, 1]
            raise DataError(f"{type(self).__name__} needs samples, but {example.tag!r} has the shape {audio.shape}")
        if rng.random() >= self.probability or not len(audio):
            return {}
        return {INPUT: self.change(audio.reshape(-1), rng).reshape(audio.shape)}
