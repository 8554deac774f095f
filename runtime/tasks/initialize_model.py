"""Build a model, try it, and save it."""

import logging
import os

import torch

from runtime.data.loader import load_batch
from runtime.data.sources import Needs, generated_data
from runtime.errors import MeropeError, abridged
from runtime.formats.checkpoint import write_checkpoint
from runtime.models.base import Model
from runtime.models.building import build_model
from runtime.models.description import describe_model
from runtime.models.weights import preload
from runtime.specs.configs.training import InitializeConfig
from runtime.tasks._setup import start_device
from runtime.text.tokenizer import load_tokenizer
from runtime.training.buffers import buffers_kept
from runtime.training.diagnosis import first_bad_module
from runtime.training.scores import compute_losses
from runtime.training.updates import seed_everything

log = logging.getLogger(__name__)


def run(config: InitializeConfig) -> None:
    device = start_device(config)
    tokenizer = load_tokenizer(config.vocabulary)
    seed_everything(config.random_seed)
    model = build_model(config.model_def, tokenizer)
    for part in config.preload_from_files.values():
        preload(model, part)
    log.info(
        "%s with %s parameters", type(model.unwrapped()).__name__, f"{sum(p.numel() for p in model.parameters()):,}"
    )
    if model.has_losses:
        with buffers_kept(model):
            _try_model(model.to(device), Needs.of(model, config.vocabulary, tokenizer), device)
    content = {"model": model.state_dict(), "epoch": 0, "step": 0, **describe_model(config.model_def, tokenizer)}
    write_checkpoint(f"{os.fspath(config.model)}.pt", content)


def _try_model(model: Model, needs: Needs, device: torch.device) -> None:
    batch = load_batch(generated_data(2, needs), [0, 1]).to(device)
    batch.epoch, batch.step = 1, 0
    objective = compute_losses(model, batch).objective
    if not objective.isfinite():
        raise MeropeError(f"The new model's loss is {objective.item()}: {first_bad_module(model, batch)}")
    objective.backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    if bad := [name for name, gradient in gradients.items() if gradient is not None and not gradient.sum().isfinite()]:
        raise MeropeError(f"The new model's gradient is not finite for {abridged(bad)}")
    if unused := [name for name, gradient in gradients.items() if gradient is None]:
        log.warning("No loss depends on %s", abridged(unused))
    log.info("Forward and backward pass: fine")
