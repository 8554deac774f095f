"""How tasks with a model begin."""

import json
import logging
import os
from collections.abc import Iterator

import torch

from runtime.data.batch import Batch
from runtime.data.batching import inference_batches
from runtime.data.datasets import Dataset
from runtime.devices import choose_device, describe_device
from runtime.formats.atomic import write_json
from runtime.frontend import TensorDict
from runtime.models.base import Model
from runtime.models.building import load_model
from runtime.models.outputs import sequence_outputs
from runtime.search.corpus_batches import batches_with_progress, map_batches
from runtime.specs.configs import Config, DeviceConfig
from runtime.specs.configs.models import InferenceConfig
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def start_device(config: DeviceConfig) -> torch.device:
    device = choose_device(config.device)
    log.info("torch %s on %s", torch.__version__, describe_device(device))
    note_provenance(config, device=describe_device(device), threads=torch.get_num_threads())
    return device


def note_provenance(config: Config, **facts: object) -> None:
    if config.provenance is not None and os.path.exists(config.provenance):
        with open(config.provenance, encoding="utf-8") as stream:
            write_json(config.provenance, {**json.load(stream), **facts})


def start_inference(config: InferenceConfig) -> tuple[Model, Tokenizer, torch.device]:
    """The trained model on its device, with gradients switched off for the rest of the task."""
    device = start_device(config)
    torch.set_grad_enabled(False)
    if config.load is not None:
        log.info("Loading %s", config.load)
    return *load_model(config.model_def, config.vocabulary, config.load, device, config.extra_weights), device


def all_batches(config: InferenceConfig, dataset: Dataset, device: torch.device) -> Iterator[Batch]:
    plan = inference_batches(dataset.lengths, config.batch_size, config.max_seqs)
    return batches_with_progress(dataset, plan, device, config.num_workers)


def all_outputs(
    config: InferenceConfig, model: Model, dataset: Dataset, device: torch.device, main: str | None
) -> Iterator[tuple[str, TensorDict]]:
    """The tag and the outputs of each sequence, the longest first."""
    plan = inference_batches(dataset.lengths, config.batch_size, config.max_seqs)
    yield from map_batches(
        lambda batch: sequence_outputs(model, batch, main), dataset, plan, device, config.num_workers
    )
    log.info("Done with %d sequences", len(dataset))
