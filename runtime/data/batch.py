"""Padded batches, as models receive them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

INPUT = "data"
TARGET = "classes"
WORDS = "lexicon_words"  # where labels are phones: the number of each word in the lexicon, which has its other variants

Attributes = Mapping[str, Any]
"""What is known of an utterance beside its streams: "speaker", "recording", "language" and its manifest's own."""


@dataclasses.dataclass
class Batch:
    """Named streams [B, T, ...], padded with zeros. As in RETURNN, the input is "data" and the labels are "classes"."""

    tags: list[str]
    data: dict[str, Tensor]
    lengths: dict[str, Tensor]
    attributes: Sequence[Attributes] = ()
    """For each utterance, such as `{"speaker": "anna", "recording": "talk1"}`."""
    epoch: int | None = None
    """Counted from 1. None outside a training."""
    step: int | None = None
    """The number of training batches before this one; for dev data, the epoch's last step. None outside a training."""

    def __post_init__(self) -> None:
        self.attributes = self.attributes or [{} for _ in self.tags]

    @property
    def audio(self) -> Tensor:
        """[B, samples]"""
        return self.data[INPUT]

    @property
    def audio_lengths(self) -> Tensor:
        return self.lengths[INPUT]

    @property
    def targets(self) -> Tensor:
        """[B, labels], without an end of sentence."""
        return self.data[TARGET]

    @property
    def target_lengths(self) -> Tensor:
        return self.lengths[TARGET]

    def __len__(self) -> int:
        return len(self.tags)

    def to(self, device: torch.device) -> "Batch":
        data = {key: x.to(device, non_blocking=True) for key, x in self.data.items()}
        lengths = {key: x.to(device, non_blocking=True) for key, x in self.lengths.items()}
        return dataclasses.replace(self, data=data, lengths=lengths)

    def part(self, begin: int, end: int) -> "Batch":
        """Adjacent sequences, with no more padding than they need."""
        lengths = {key: x[begin:end] for key, x in self.lengths.items()}
        data = {key: x[begin:end, : int(lengths[key].max())] for key, x in self.data.items()}
        return Batch(self.tags[begin:end], data, lengths, self.attributes[begin:end], self.epoch, self.step)

    def pin_memory(self) -> "Batch":
        return dataclasses.replace(self, data={key: x.pin_memory() for key, x in self.data.items()})


class Padded(NamedTuple):
    """A batch as arrays, which unlike tensors pass between processes without shared memory."""

    tags: list[str]
    data: dict[str, np.ndarray]
    lengths: dict[str, list[int]]
    attributes: Sequence[Attributes]

    def batch(self) -> Batch:
        data = {key: torch.from_numpy(array) for key, array in self.data.items()}
        lengths = {key: torch.tensor(sizes) for key, sizes in self.lengths.items()}
        return Batch(self.tags, data, lengths, self.attributes)


def pad(
    tags: list[str], sequences: Sequence[Mapping[str, np.ndarray]], attributes: Sequence[Attributes] = ()
) -> Padded:
    data, lengths = {}, {}
    for key, first in sequences[0].items():
        sizes = [len(sequence[key]) for sequence in sequences]
        padded = np.zeros((len(sizes), max(sizes), *first.shape[1:]), first.dtype)
        for row, sequence, size in zip(padded, sequences, sizes, strict=True):
            row[:size] = sequence[key]
        data[key], lengths[key] = padded, sizes
    return Padded(tags, data, lengths, attributes)


def collate(
    tags: list[str], sequences: Sequence[Mapping[str, np.ndarray]], attributes: Sequence[Attributes] = ()
) -> Batch:
    return pad(tags, sequences, attributes).batch()
