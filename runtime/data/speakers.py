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

log = logging.getLogger(__name__)

_ATTRIBUTE = "speaker_statistics"
_BATCH = contextvars.ContextVar[Sequence[Attributes]]("attributes", default=())


class Statistics(NamedTuple):
    """For each bin."""

    mean: tuple[float, ...]
    variance: tuple[float, ...]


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
        self._statistics = {speaker: measure(source, np.array(own)) for speaker, own in indices.items()}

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


@contextlib.contextmanager
def speakers_of(batch: Batch) -> Iterator[None]:
    """Features that are computed within the block are those of `batch`, row for row."""
    token = _BATCH.set(batch.attributes)
    try:
        yield
    finally:
        _BATCH.reset(token)


def present_statistics() -> list[Statistics | None]:
    """For each row of the batch of `speakers_of`. Outside such a block, there are no rows."""
    return [attributes.get(_ATTRIBUTE) for attributes in _BATCH.get()]
