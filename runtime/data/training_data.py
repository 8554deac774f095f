"""The datasets of a training: opened, checked, held to their limits, and mixed."""

import logging

import numpy as np

from runtime.data.batch import TARGET
from runtime.data.datasets import Dataset
from runtime.data.mixing import mix
from runtime.data.sources import Needs, open_source, report_unknown_labels, within_lengths
from runtime.data.streams import Subset
from runtime.errors import DataError
from runtime.formats.text import FilePath
from runtime.specs import Mix, SpecError, Training
from runtime.specs.augmentation import check_transforms
from runtime.specs.configs.training import TrainConfig
from runtime.specs.sources import Source

log = logging.getLogger(__name__)


def open_training_data(config: TrainConfig, needs: Needs) -> dict[str, Dataset]:
    """By name: "train", then "dev" if there is one, then the further sets."""
    training = config.training
    if not needs.sample_rate:
        for option in ("speed_perturbation", "min_seconds", "max_seconds"):
            if getattr(training, option):
                raise SpecError(f"{option} is for audio, but the model has no sample_rate")
    check_transforms(training.transforms, needs.tokenizer.unit, has_audio=bool(needs.sample_rate))

    def opened(source: FilePath | Source, name: str, is_trained_on: bool) -> Dataset:
        dataset, description = open_source(source, needs), f"the {name} data"
        if is_trained_on:
            dataset = within_lengths(dataset, config.min_seq_length, config.max_seq_length)
            dataset = _within_limits(dataset, training, needs.sample_rate, description)
        report_unknown_labels(dataset, needs.tokenizer, description, refuse=is_trained_on)
        return dataset

    train: Dataset
    if isinstance(config.train, Mix):
        train = mix({name: opened(file, name, True) for name, file in config.train.corpora.items()}, config.train)
    else:
        train = opened(config.train, "train", True)
    others = {"dev": config.dev, **config.eval_datasets}
    return {"train": train} | {name: opened(each, name, False) for name, each in others.items() if each is not None}


def _within_limits(dataset: Dataset, training: Training, sample_rate: int | None, description: str) -> Dataset:
    beyond = {}
    if sample_rate and training.min_seconds is not None:
        beyond["min_seconds"] = dataset.lengths < round(training.min_seconds * sample_rate)
    if sample_rate and training.max_seconds is not None:
        beyond["max_seconds"] = dataset.lengths > round(training.max_seconds * sample_rate)
    if training.min_labels is not None or training.max_labels is not None:
        labels = dataset.stream_lengths(TARGET)
        beyond["min_labels"] = labels < (training.min_labels or 0)
        beyond["max_labels"] = labels > (training.max_labels or np.inf)
    counts = ", ".join(f"{limit}: {mask.sum()}" for limit, mask in beyond.items() if mask.any())
    if not counts:
        return dataset
    kept = np.flatnonzero(~np.any(list(beyond.values()), axis=0))
    if not len(kept):
        raise DataError(f"The limits leave nothing of {description} ({counts}). Widen them.")
    log.info(
        "The limits leave out %d of %d sequences of %s (%s)",
        len(dataset) - len(kept),
        len(dataset),
        description,
        counts,
    )
    return Subset(dataset, kept)
