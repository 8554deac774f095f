"""Train a model."""

import logging
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from runtime.data.sources import Needs
from runtime.data.statistics import learn_statistics
from runtime.data.training_data import open_training_data
from runtime.data.transforms.base import build_transform
from runtime.kernels import backend_for
from runtime.models.base import Model
from runtime.models.building import build_model
from runtime.models.description import describe_model
from runtime.models.initialization import to_be_loaded
from runtime.specs import SpecError
from runtime.specs.configs.training import TrainConfig
from runtime.tasks._setup import note_provenance, start_device
from runtime.text.tokenizer import load_tokenizer
from runtime.training.cleanup import Thinning
from runtime.training.parameters import freeze, recompute_blocks
from runtime.training.ranks import SECONDS_FOR_LOST_RANK, RankLostError, Ranks
from runtime.training.start import load_start, start_lora
from runtime.training.trainer import Trainer
from runtime.training.updates import seed_everything

log = logging.getLogger(__name__)


def run(config: TrainConfig, after_epoch: Callable[[], None] | None = None) -> None:
    if config.training.world_size > 1 and "LOCAL_RANK" not in os.environ:
        from runtime.training.launch import launch_ranks  # torchrun takes a while to import

        raise SystemExit(launch_ranks(config.training.world_size, config.nodes, Path(config.model).parent))
    try:
        finished = _train(config, after_epoch)
    except RankLostError as error:
        log.error("Another rank has ended, so this one ends too: %s", error)
        # Whoever exits first decides whether the run has failed or can be resumed, and only the other rank knows.
        time.sleep(SECONDS_FOR_LOST_RANK)
        finished = False
    if not finished:
        log.warning("Stopped before the end. Run the same config again to go on from the last checkpoint.")
        raise SystemExit(os.EX_TEMPFAIL)


def _train(config: TrainConfig, after_epoch: Callable[[], None] | None) -> bool:
    if "LOCAL_RANK" in os.environ and os.environ.get("RANK") != "0":
        logging.getLogger("runtime").setLevel(logging.ERROR)
        config = config.replace(provenance=None)
    warnings: list[int] = []  # of the time limit, which may come while the model is still being set up
    signal.signal(signal.SIGUSR1, lambda number, _: warnings.append(number))
    ranks = Ranks(start_device(config))
    if config.training.world_size not in (1, ranks.size):
        raise SpecError(f"world_size is {config.training.world_size}, but torchrun has started {ranks.size} ranks")
    trainer = build_trainer(config, ranks)
    if after_epoch is not None:
        trainer.after_epoch.append(after_epoch)
    signal.signal(signal.SIGUSR1, lambda *_: setattr(trainer, "stop_requested", True))
    trainer.stop_requested |= bool(warnings)
    finished = trainer.run()
    ranks.close()
    return finished


def build_trainer(config: TrainConfig, ranks: Ranks) -> Trainer:
    """A trainer at the newest checkpoint, or at the start."""
    tokenizer = load_tokenizer(config.vocabulary)
    seed_everything(config.training.seed)
    with to_be_loaded(config.import_model_train_epoch1 is not None):
        model = build_model(config.model_def, tokenizer).to(ranks.device)
    about = describe_model(config.model_def, tokenizer)
    if lora := config.training.lora:
        about |= start_lora(model, lora, config, tokenizer, ranks.is_rank_0)
    freeze(model, config.training.freeze)
    if config.activation_checkpointing:
        recompute_blocks(model)
    _describe(config, model, ranks)
    data = open_training_data(config, Needs.of(model, config.vocabulary, tokenizer))
    transforms = [build_transform(spec, model.sample_rate, tokenizer) for spec in config.training.transforms]
    trainer = Trainer(model, data, transforms, config, ranks, about)
    if model.sample_rate:
        lengths = trainer.planner.plan(epoch=1)[0].lengths  # as the transforms leave them
        trainer.about["trained_seconds"] = float(np.percentile(lengths, 99, method="higher")) / model.sample_rate
    if config.cleanup_old_models is not None and ranks.is_rank_0:
        thinning = Thinning(config, config.cleanup_old_models)
        trainer.after_epoch.append(lambda: thinning.after_epoch(trainer.history))
    if not trainer.resume() and not lora:
        load_start(model, config, tokenizer)
    learn_statistics(model, data["train"])
    return trainer


def _describe(config: TrainConfig, model: Model, ranks: Ranks) -> None:
    kernels = {operation: backend_for(operation, ranks.device) for operation in model.kernels}
    note_provenance(config, kernels=kernels)
    size = sum(parameter.numel() for parameter in model.parameters())
    trained = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    share = f", of which {trained:,} are trained" if trained < size else ""
    backends = "".join(f"; {operation} kernel: {backend}" for operation, backend in kernels.items())
    log.info("%s with %s parameters%s%s", type(model.unwrapped()).__name__, f"{size:,}", share, backends)
