"""`Training.speed_perturbation`."""

import numpy as np
import soxr

from runtime.data.batch import INPUT
from runtime.data.datasets import Dataset, DatasetWrapper


class SpeedPerturbed(DatasetWrapper):
    """Plays each utterance at its own one of `speeds`. Pitch changes with tempo."""

    def __init__(self, source: Dataset, speeds: np.ndarray) -> None:
        super().__init__(source)
        self.speeds = speeds
        self.lengths = np.round(source.lengths / speeds).astype(np.int64)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        tag, streams = self.source.load(index)
        if (speed := self.speeds[index]) != 1:
            streams[INPUT] = soxr.resample(streams[INPUT], speed, 1, quality="MQ")
        return tag, streams
