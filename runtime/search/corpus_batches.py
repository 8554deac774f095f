"""Working through utterances of a corpus in batches."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.datasets import Dataset
from runtime.data.loader import load_batches
from runtime.data.speakers import speakers_of
from runtime.search.memory import halving

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SECONDS_BETWEEN_REPORTS = 10


def map_batches(
    work: Callable[[Batch], Sequence[Result]],
    dataset: Dataset,
    plan: Sequence[np.ndarray],
    device: torch.device,
    workers: int = 0,
) -> Iterator[tuple[str, Result]]:
    """The tag and the result of each utterance in `plan`. A batch that runs out of memory is halved."""
    total, done = sum(int(dataset.lengths[indices].sum()) for indices in plan), 0
    started = reported = time.monotonic()
    for indices, batch in zip(plan, load_batches(dataset, plan, device, workers), strict=True):
        yield from zip(batch.tags, _in_parts(work, batch), strict=True)
        done += int(dataset.lengths[indices].sum())
        if (now := time.monotonic()) > reported + _SECONDS_BETWEEN_REPORTS and done:
            log.info("%.0f%% of the data, %.0f s to go", 100 * done / total, (now - started) * (total / done - 1))
            reported = now


def _in_parts(work: Callable[[Batch], Sequence[Result]], batch: Batch) -> list[Result]:
    def work_on(tags: Sequence[str]) -> Sequence[Result]:
        with speakers_of(part := _part(batch, tags)):
            return work(part)

    return halving(work_on, batch.tags)


def _part(batch: Batch, tags: Sequence[str]) -> Batch:
    """The adjacent utterances `tags`, with no more padding than they need."""
    first = batch.tags.index(tags[0])
    return batch.part(first, first + len(tags))
