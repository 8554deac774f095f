"""Call a function of the config: the tasks "config:NAME" and "optional-config:NAME"."""

import logging

from runtime.specs.configs.nop import CallConfig

log = logging.getLogger(__name__)


def run(config: CallConfig) -> None:
    if config.function_to_call is None:
        log.info("The config has no function %r, so there is nothing to do.", config.function_name)
    else:
        config.function_to_call()
