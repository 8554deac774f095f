"""Working through utterances of a corpus in batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.datasets import Dataset
from runtime.data.loader import load_batches
from runtime.data.speakers import speakers_of
from runtime.progress import with_progress
from runtime.search.memory import halving

Result = TypeVar("Result")


def map_batches(
    work: Callable[[Batch], Sequence[Result]],
    dataset: Dataset,
    plan: Sequence[np.ndarray],
    device: torch.device,
    workers: int = 0,
) -> Iterator[tuple[str, Result]]:
    """The tag and the result of each utterance in `plan`. A batch that runs out of memory is halved."""
    for batch in batches_with_progress(dataset, plan, device, workers):
        yield from zip(batch.tags, _in_parts(work, batch), strict=True)


def batches_with_progress(
    dataset: Dataset, plan: Sequence[np.ndarray], device: torch.device, workers: int
) -> Iterator[Batch]:
    sizes = [int(dataset.lengths[indices].sum()) for indices in plan]
    batches = load_batches(dataset, plan, device, workers)
    for _, batch in zip(with_progress(sizes, "data", sum(sizes), size=float), batches, strict=True):
        yield batch


def _in_parts(work: Callable[[Batch], Sequence[Result]], batch: Batch) -> list[Result]:
    def work_on(tags: Sequence[str]) -> Sequence[Result]:
        with speakers_of(part := _part(batch, tags)):
            return work(part)

    return halving(work_on, batch.tags)


def _part(batch: Batch, tags: Sequence[str]) -> Batch:
    """The adjacent utterances `tags`, with no more padding than they need."""
    first = batch.tags.index(tags[0])
    return batch.part(first, first + len(tags))
