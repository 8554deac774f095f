"""Training on overlapping pieces of long sequences whose labels go frame by frame."""

import numpy as np

from runtime.data.batch import Attributes
from runtime.data.datasets import Dataset
from runtime.errors import DataError


class Chunked(Dataset):
    """Pieces of `size` frames, one every `step` frames, until a sequence is covered. The last may be shorter.

    A stream of length 1, such as a speaker's label, goes with every piece.
    """

    def __init__(self, source: Dataset, size: int, step: int) -> None:
        self.source, self.size = source, size
        counts = np.minimum(-(-np.maximum(source.lengths - size, 0) // step) + 1, -(-source.lengths // step))
        self.sequences = np.repeat(np.arange(len(source)), counts)
        self.starts = step * (np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts))
        self.lengths = np.minimum(source.lengths[self.sequences] - self.starts, size)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        sequence, start = int(self.sequences[index]), self.starts[index]
        tag, streams = self.source.load(sequence)
        frames = self.source.lengths[sequence]
        pieces = {}
        for key, stream in streams.items():
            if len(stream) not in (1, frames):
                raise DataError(
                    f"{tag} cannot be cut into chunks: it has {frames} frames, but {key!r} has the length "
                    f"{len(stream)}. Chunking needs a label for each frame, such as an alignment."
                )
            pieces[key] = stream[start : start + self.size] if len(stream) == frames else stream
        return f"{tag}@{start}", pieces

    def attributes(self, index: int) -> Attributes:
        return self.source.attributes(int(self.sequences[index]))
