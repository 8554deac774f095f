"""Link the checkpoint of the best epoch."""

import logging

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.lora import link_checkpoint
from runtime.specs.configs.training import SelectCheckpointConfig
from runtime.training.selection import checkpoint_path, ranked_epochs, score_key

log = logging.getLogger(__name__)


def run(config: SelectCheckpointConfig) -> None:
    history = read_learning_rates(config.learning_rate_file)
    key = score_key(history, config.key)
    epochs = ranked_epochs(history, key)
    if config.index >= len(epochs):
        raise DataError(
            f"Number {config.index + 1} by {key} was asked for, but only {len(epochs)} epochs in "
            f"{config.learning_rate_file} have a finite value of it"
        )
    epoch = epochs[config.index]
    log.info("Epoch %d, with %s %.4f", epoch, key, history[epoch].error[key])
    link_checkpoint(checkpoint_path(config.model, epoch), config.output_file)
    write_text(config.epoch_file, f"{epoch}\n")
