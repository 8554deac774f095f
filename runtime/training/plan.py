"""What an epoch consists of. It follows from the seed and the epoch's number, and is the same on every rank."""

import numpy as np

from runtime.data.batching import order_sequences, pack_batches
from runtime.data.datasets import Dataset
from runtime.errors import DataError
from runtime.specs.configs.training import TrainConfig


def plan_epoch(dataset: Dataset, epoch: int, budget: float, config: TrainConfig) -> tuple[Dataset, list[np.ndarray]]:
    """The augmented data and its batches. With `partition_epoch`, consecutive epochs are parts of one ordering."""
    if config.partition_epoch > len(dataset):
        raise DataError(f"partition_epoch is {config.partition_epoch}, but there are only {len(dataset)} sequences")
    data_pass, part = divmod(epoch - 1, config.partition_epoch)
    rng = np.random.default_rng([config.random_seed, data_pass])
    dataset = dataset.augmented(rng)
    order = np.array_split(order_sequences(dataset.lengths, config.batching, rng), config.partition_epoch)[part]
    return dataset, pack_batches(order, dataset.lengths, budget, config.max_seqs)


def batch_budget(config: TrainConfig, model: object) -> float:
    """`batch_size`, in the unit of the dataset's lengths."""
    if config.batch_seconds is None:
        assert config.batch_size is not None
        return config.batch_size
    if not (sample_rate := getattr(model, "sample_rate", None)):
        raise DataError("The model has no sample_rate, so it is trained on text: size its batches in labels")
    return config.batch_seconds * sample_rate
