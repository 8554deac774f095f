from collections.abc import Callable

from runtime.specs.configs import Config


class NopConfig(Config, task="nop", builds="runtime.tasks.nop:run"):
    """Loads the config and does nothing else."""


class CallConfig(Config, task="config", builds="runtime.tasks.call:run"):
    """What the tasks "config:NAME" and "optional-config:NAME" come to."""

    function_name: str
    function_to_call: Callable[[], object] | None
