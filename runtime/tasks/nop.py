"""Do nothing: a check that the config loads."""

import logging

from runtime.specs.configs.nop import NopConfig

log = logging.getLogger(__name__)


def run(config: NopConfig) -> None:
    log.info("The config is valid.")
