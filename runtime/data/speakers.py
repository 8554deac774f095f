"""Statistics of each speaker's features, and their way from a dataset to the features of a batch.

They travel as an attribute of the utterance. So they are those of the whole corpus, however it is batched or sharded.
"""

import collections
import contextlib
import contextvars
import copy
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runtime.data.batch import Attributes, Batch
from runtime.data.datasets import Dataset, DatasetWrapper
from runtime.progress import with_progress

log = logging.getLogger(__name__)

_ATTRIBUTE = "speaker_statistics"


class Statistics(NamedTuple):
    """For each bin."""

    mean: tuple[float, ...]
    variance: tuple[float, ...]


_ROWS = contextvars.ContextVar[Sequence[Statistics | None]]("speaker_statistics", default=())


class WithSpeakerStatistics(DatasetWrapper):
    def __init__(self, source: Dataset, measure: Callable[[Dataset, np.ndarray], Statistics]) -> None:
        """`measure` gives the statistics of some of a dataset's sequences."""
        super().__init__(source)
        self.batches = source.batches
        indices = collections.defaultdict(list)
        for index in range(len(source)):
            indices[source.attributes(index).get("speaker")].append(index)
        if unknown := indices.pop(None, ()):
            log.warning("%d of %d utterances name no speaker, so each is normalised alone", len(unknown), len(source))
        if indices:
            log.info("Measuring the features of each speaker, of whom there are %d", len(indices))
        speakers = with_progress(indices.items(), "speakers", len(indices))
        self._statistics = {speaker: measure(source, np.array(own)) for speaker, own in speakers}

    def attributes(self, index: int) -> Attributes:
        attributes = self.source.attributes(index)
        return {**attributes, _ATTRIBUTE: self._statistics.get(attributes.get("speaker"))}

    def stream_lengths(self, key: str) -> np.ndarray:
        return self.source.stream_lengths(key)

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        """The speakers keep their statistics, also where the source changes from pass to pass."""
        dataset, source = copy.copy(self), self.source.for_pass(seed, data_pass)
        dataset.source, dataset.lengths, dataset.batches = source, source.lengths, source.batches
        return dataset


def evenly_sampled(dataset: Dataset, indices: np.ndarray, length: float) -> np.ndarray:
    """So many of `indices` that their sequences are together about `length` long, or all."""
    share = min(1.0, length / max(dataset.lengths[indices].sum(), 1))
    return indices[np.linspace(0, len(indices) - 1, math.ceil(share * len(indices)), dtype=int)]


def statistics_in(attributes: Attributes) -> Statistics | None:
    return attributes.get(_ATTRIBUTE)


def speakers_of(batch: Batch) -> contextlib.AbstractContextManager[None]:
    """Features that are computed within the block are those of `batch`, row for row."""
    return _with_rows([statistics_in(attributes) for attributes in batch.attributes])


def one_speaker(statistics: Statistics | None) -> contextlib.AbstractContextManager[None]:
    """All features that are computed within the block are of one speaker, who may be unknown."""
    return _with_rows([statistics])


def present_statistics() -> Sequence[Statistics | None]:
    """For each row, or one entry for all rows. Outside those two blocks, there is no entry."""
    return _ROWS.get()


@contextlib.contextmanager
def _with_rows(rows: Sequence[Statistics | None]) -> Iterator[None]:
    token = _ROWS.set(rows)
    try:
        yield
    finally:
        _ROWS.reset(token)
