"""Reading planned batches, in this process or ahead of time in others."""

import contextlib
import functools
from collections.abc import Generator, Iterable, Sequence

import numpy as np
import torch

from runtime.data.batch import Batch, Padded, pad
from runtime.data.batch_log import log_batch
from runtime.data.datasets import Dataset
from runtime.data.read_ahead import read_ahead

Indices = Sequence[int] | np.ndarray


def load_batch(dataset: Dataset, indices: Indices) -> Batch:
    return _read(dataset, indices).batch()


def load_batches(
    dataset: Dataset, plan: Iterable[Indices], device: torch.device, workers: int = 0
) -> Generator[Batch, None, None]:
    """The batches of `plan` in order, on `device`. The result does not depend on the number of loader processes."""
    return load_stream(((dataset, indices) for indices in plan), device, workers)


def load_stream(
    plan: Iterable[tuple[Dataset, Indices]], device: torch.device, workers: int
) -> Generator[Batch, None, None]:
    """The same for batches of changing datasets. Each loader process works out `plan` for itself."""

    def receive(padded: Padded) -> Batch:
        if device.type != "cuda":
            return padded.batch()
        with torch.cuda.device(device):  # a thread starts on the first GPU
            return padded.batch().pin_memory()

    work = (functools.partial(_read, dataset, indices) for dataset, indices in plan)
    with contextlib.closing(read_ahead(work, workers, receive)) as batches:
        for batch in batches:
            log_batch(batch, device)
            yield batch.to(device)


def _read(dataset: Dataset, indices: Indices) -> Padded:
    tags, sequences = zip(*(dataset.load(int(index)) for index in indices), strict=True)
    return pad(list(tags), sequences, [dataset.attributes(int(index)) for index in indices])
