"""Set a training up, and stop before its first step."""

import logging

from runtime.specs.configs.training import PrepareTrainingConfig
from runtime.tasks._setup import start_device
from runtime.tasks.train import build_trainer
from runtime.training.ranks import Ranks

log = logging.getLogger(__name__)


def run(config: PrepareTrainingConfig) -> None:
    ranks = Ranks(start_device(config))
    trainer = build_trainer(config, ranks)
    ranks.close()
    sizes = ", ".join(f"{len(dataset):,} in {name}" for name, dataset in trainer.data.items())
    log.info("Ready to train epoch %d. Sequences: %s.", trainer.position.epoch, sizes)
