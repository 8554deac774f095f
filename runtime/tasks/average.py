"""Average checkpoints."""

from runtime.formats.checkpoint import write_checkpoint
from runtime.specs.configs.training import AverageConfig
from runtime.training.averaging import average_checkpoints


def run(config: AverageConfig) -> None:
    write_checkpoint(config.output_file, average_checkpoints(config.checkpoints))
