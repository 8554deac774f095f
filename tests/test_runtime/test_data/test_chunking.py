import numpy as np
import pytest

from runtime.data.datasets import Dataset
from runtime.data.transforms.chunking import Chunked
from runtime.errors import DataError


class Counting(Dataset):
    def __init__(self, lengths, labels=None):
        self.lengths, self.labels = np.array(lengths), labels

    def load(self, index):
        frames = np.arange(self.lengths[index])
        return f"s{index}", {"data": frames, "classes": frames[: self.labels], "speaker": np.array([index])}


@pytest.mark.parametrize(
    ("length", "size", "step", "expected"),
    [
        (3, 4, 2, [[0, 1, 2]]),
        (4, 2, 2, [[0, 1], [2, 3]]),
        (7, 4, 2, [[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6]]),
        (6, 1, 3, [[0], [3]]),
        (0, 2, 1, []),
    ],
)
def test_chunks_cover_a_sequence_and_keep_its_streams_aligned(length, size, step, expected):
    chunked = Chunked(Counting([1, length]), size, step)
    pieces = [chunked.load(index)[1] for index in range(1, len(chunked))]
    assert [piece["data"].tolist() for piece in pieces] == [piece["classes"].tolist() for piece in pieces] == expected
    assert chunked.lengths[1:].tolist() == list(map(len, expected))
    assert all(piece["speaker"].tolist() == [1] for piece in pieces)


def test_labels_that_are_not_per_frame_cannot_be_cut():
    with pytest.raises(DataError, match="s0 cannot be cut.*'classes' has the length 3"):
        Chunked(Counting([9], labels=3), 4, 2).load(0)
