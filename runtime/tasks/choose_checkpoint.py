"""Link the checkpoint that has the lowest value."""

import logging
import math

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.lora import link_checkpoint
from runtime.specs.configs.training import ChooseConfig

log = logging.getLogger(__name__)


def run(config: ChooseConfig) -> None:
    finite = [index for index, value in enumerate(config.values) if math.isfinite(value)]
    if not finite:
        raise DataError(f"None of the values {config.values} is finite, so there is no best checkpoint")
    index = min(finite, key=config.values.__getitem__)
    log.info("%s, with %s", config.checkpoints[index], config.values[index])
    link_checkpoint(config.checkpoints[index], config.output_file)
    write_text(config.index_file, f"{index}\n")
