"""Datasets whose tags are known beforehand: HDF files, and selections."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from runtime.data.batch import Attributes
from runtime.data.datasets import Dataset
from runtime.errors import DataError, abridged
from runtime.formats.hdf import HdfFile
from runtime.formats.text import FilePath, read_lines
from runtime.specs.sources import Source

log = logging.getLogger(__name__)


class TaggedDataset(Dataset):
    """Its tags are known without reading any sequence, so that it can be filtered and joined."""

    tags: list[str]


class HdfSequences(TaggedDataset):
    """The streams of numbers in `files`, or only `keys` if it has them all. The longest stream sizes a batch."""

    def __init__(self, files: Sequence[FilePath], keys: Collection[str] | None = None) -> None:
        self.files = [HdfFile(file) for file in files]
        first, *others = self.files
        for other in others:
            if _layout(other) != _layout(first):
                raise DataError(f"{first.path} holds {_layout(first)}, but {other.path} holds {_layout(other)}")
        numeric = [key for key, stream in first.streams.items() if stream.dtype != "string"]
        self.keys = list(keys) if keys and set(keys) <= set(numeric) else numeric
        if not self.keys:
            raise DataError(f"{first.path} holds no stream of numbers")
        indices = [key for key in self.keys if not first.streams[key].shape and "int" in first.streams[key].dtype]
        self.num_classes = {key: max(file.streams[key].dim for file in self.files) for key in indices}
        self.tags = [tag for file in self.files for tag in file.tags]
        self.starts = np.cumsum([0, *map(len, self.files)])
        self.lengths = np.max([self.stream_lengths(key) for key in self.keys], axis=0)

    def stream_lengths(self, key: str) -> np.ndarray:
        return np.concatenate([file.lengths[key] for file in self.files])

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        number = int(np.searchsorted(self.starts, index, side="right")) - 1
        streams = self.files[number][index - int(self.starts[number])]
        return self.tags[index], {
            key: streams[key].astype(np.int64) if key in self.num_classes else streams[key] for key in self.keys
        }

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return HdfSequences, ([file.path for file in self.files], self.keys)


def _layout(file: HdfFile) -> dict[str, list[int]]:
    return {key: list(stream.shape) for key, stream in file.streams.items()}


class Subset(TaggedDataset):
    def __init__(self, source: Dataset, indices: np.ndarray) -> None:
        self.source, self.indices = source, indices
        self.lengths, self.num_classes = source.lengths[indices], source.num_classes
        if isinstance(source, TaggedDataset):
            self.tags = [source.tags[index] for index in indices]

    def stream_lengths(self, key: str) -> np.ndarray:
        return self.source.stream_lengths(key)[self.indices]

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        """For a source whose sequences keep their places from pass to pass."""
        source = self.source.for_pass(seed, data_pass)
        return self if source is self.source else Subset(source, self.indices)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        return self.source.load(int(self.indices[index]))

    def attributes(self, index: int) -> Attributes:
        return self.source.attributes(int(self.indices[index]))

    def text(self, index: int) -> str | None:
        return self.source.text(int(self.indices[index]))


def selected(dataset: TaggedDataset, source: Source) -> TaggedDataset:
    """The sequences that `source` lists or draws."""
    if source.seq_list_filter_file is not None:
        dataset = _listed(dataset, source.seq_list_filter_file)
    if (size := source.fixed_random_subset) is not None:
        drawn = np.random.default_rng(source.fixed_random_subset_seed).permutation(len(dataset))
        dataset = Subset(dataset, np.sort(drawn[: int(min(size * len(dataset) if size < 1 else size, len(dataset)))]))
    return dataset


def _listed(dataset: TaggedDataset, file: FilePath) -> TaggedDataset:
    wanted = {line.strip() for line in read_lines(file)} - {""}
    if absent := wanted - set(dataset.tags):
        log.warning("%s lists sequences that the data lacks: %s", file, abridged(sorted(absent)))
    return Subset(dataset, np.flatnonzero([tag in wanted for tag in dataset.tags]))
