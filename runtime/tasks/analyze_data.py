"""The mean and the standard deviation of a dataset's inputs, and the log-priors of its labels."""

import collections
import logging
import os

import numpy as np
import torch

from runtime.data.datasets import Dataset
from runtime.data.sources import Needs, native_rate, open_source
from runtime.errors import DataError, suggestion
from runtime.formats.priors import write_prior
from runtime.formats.text import write_lines
from runtime.models.protocols import Features
from runtime.models.slots import build_features
from runtime.moments import Moments
from runtime.progress import with_progress
from runtime.specs.configs.analyze_data import AnalyzeDataConfig
from runtime.text.tokenizer import load_tokenizer

log = logging.getLogger(__name__)


def run(config: AnalyzeDataConfig) -> None:
    tokenizer = load_tokenizer(config.vocabulary)
    features = build_features(config.features) if config.features else None
    rate = features.sample_rate if features else native_rate(config.analyze_dataset)
    dataset = open_source(config.analyze_dataset, Needs(config.vocabulary, tokenizer, rate))
    inputs, labels = _gather(config, dataset, features)
    prefix = os.fspath(config.statistics_save_prefix)
    if not inputs.count and not labels:
        keys = dataset.load(0)[1]
        raise DataError(
            f"The data has no {config.data_key!r} or {config.target!r}. {suggestion(config.data_key, keys)}"
        )
    log.info("%d sequences, %d frames, %d labels", len(dataset), inputs.count, labels.total())
    for name, values in {"mean": inputs.mean, "std_dev": inputs.std_dev}.items() if inputs.count else ():
        write_lines(f"{prefix}.{name}.txt", map(repr, np.ravel(values).tolist()))
    if labels:
        classes = max(dataset.num_classes.get(config.target) or len(tokenizer), max(labels) + 1)
        with np.errstate(divide="ignore"):  # a label that never occurs has the log-prior -inf
            write_prior(
                f"{prefix}.log_priors.txt", np.log([labels[index] / labels.total() for index in range(classes)])
            )
    else:
        log.warning(
            "The data has no labels under %r, so there are no priors. A corpus needs a vocabulary.", config.target
        )


@torch.no_grad()
def _gather(
    config: AnalyzeDataConfig, dataset: Dataset, features: Features | None
) -> tuple[Moments, collections.Counter[int]]:
    inputs, labels = Moments(), collections.Counter[int]()
    for tag, streams in map(dataset.load, with_progress(range(len(dataset)), "sequences", len(dataset))):
        if (frames := streams.get(config.data_key)) is not None:
            if not np.isfinite(frames).all():
                raise DataError(f"The sequence {tag!r} holds NaN or infinity")
            inputs.add(features(torch.tensor(frames)[None], torch.tensor([len(frames)]))[0][0] if features else frames)
        if (indices := streams.get(config.target)) is not None:
            if indices.dtype.kind == "f" or (indices < 0).any():
                raise DataError(f"The target {config.target!r} of the sequence {tag!r} holds no indices of labels")
            labels.update(indices.ravel().tolist())
    return inputs, labels
