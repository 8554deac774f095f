"""What an epoch consists of. It follows from the seed and the epoch's number, and is the same on every rank."""

import math
from collections.abc import Sequence

import numpy as np

from runtime.data.batching import SequenceOrder, pack_batches
from runtime.data.datasets import Dataset
from runtime.data.transforms import Draws, Transform
from runtime.data.transforms.chunking import Chunked
from runtime.data.transforms.speed import SpeedPerturbed
from runtime.errors import DataError
from runtime.specs import ModelDef, Ref, Training
from runtime.specs.models import has_features
from runtime.specs.training import parse_chunking


class Planner:
    """Mixing comes first, then speed perturbation, then `transforms` in their order, then chunking."""

    def __init__(
        self, source: Dataset, training: Training, budget: float, transforms: Sequence[Transform] = ()
    ) -> None:
        self.source, self.training, self.budget, self.transforms = source, training, budget, transforms
        self._latest: tuple[int, Dataset, SequenceOrder] | None = None

    def plan(self, epoch: int) -> tuple[Dataset, list[np.ndarray]]:
        """The augmented data and its batches. With `partition_epoch`, consecutive epochs are parts of one ordering."""
        parts = self.training.partition_epoch
        data_pass, part = divmod(epoch - 1, parts)
        if self._latest is None or self._latest[0] != data_pass:
            self._latest = data_pass, *self._ordered_pass(data_pass)
        _, dataset, order = self._latest
        if dataset.batches is not None:
            return dataset, dataset.batches
        if parts > len(dataset):
            raise DataError(f"partition_epoch is {parts}, but there are only {len(dataset)} sequences")
        own_order = order.part(part, parts)
        return dataset, pack_batches(own_order, dataset.lengths, self.budget, self.training.max_seqs or -1)

    def _ordered_pass(self, data_pass: int) -> tuple[Dataset, SequenceOrder]:
        training, dataset = self.training, self.source.for_pass(self.training.seed, data_pass)
        if not len(dataset):
            raise DataError("A pass over the Mix holds no sequence. Raise its repeats.")
        rng = np.random.default_rng([training.seed, data_pass])  # results depend on the order of its draws
        if training.speed_perturbation:
            dataset = SpeedPerturbed(dataset, rng.choice(training.speed_perturbation, len(dataset)))
        for number, transform in enumerate(self.transforms):
            dataset = transform(dataset, Draws(training.seed, data_pass, number))
            if not isinstance(dataset, Dataset) or not len(dataset):
                raise DataError(f"The transform {training.transforms[number]!r} must return a Dataset with sequences")
        if training.chunking:
            dataset = Chunked(dataset, *parse_chunking(training.chunking))
        return dataset, SequenceOrder(dataset.lengths, training.ordering, rng)


def batch_budget(training: Training, model_def: ModelDef | Ref, sample_rate: int | None) -> float:
    """The size of a batch, in the unit of the dataset's lengths."""
    if training.batch_seconds is None:
        assert training.batch_labels is not None
        return training.batch_labels
    if not sample_rate:
        raise DataError("The model has no sample_rate, so it is trained on text: size its batches in labels")
    samples = training.batch_seconds * sample_rate
    return math.ceil(samples) if has_features(model_def) else samples  # results depend on this rounding
