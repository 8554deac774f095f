"""Calls a task that is a plain function."""

import inspect
from pathlib import Path

from runtime.specs._base import walk
from runtime.specs.configs.function import OUTPUT_PREFIX, FunctionConfig
from runtime.specs.ref import import_target


def run(config: FunctionConfig) -> None:
    function = import_target(config.function_target)
    arguments = config.arguments_for(function)
    for output in walk([value for name, value in arguments.items() if name.startswith(OUTPUT_PREFIX)]):
        if isinstance(output, Path):
            output.parent.mkdir(parents=True, exist_ok=True)
    if "device" in inspect.signature(function).parameters:
        from runtime.tasks._setup import start_device  # imports torch, which other functions need not wait for

        arguments["device"] = start_device(config)
    function(**arguments)
