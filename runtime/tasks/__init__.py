"""One short module for each task, with a function `run(config)`. A module is imported only when its task runs."""

import gc
import sys
from collections.abc import Callable

from runtime.specs import SpecError
from runtime.specs.configs import Config
from runtime.specs.ref import import_target


def run_task(config: Config) -> None:
    name = type(config).__name__
    if not config.builds:
        raise SpecError(f'{name} names no code. Declare it as class {name}(..., task="...", builds="module:function").')
    extend_module_search(config)
    try:
        import_quickly(config.builds)(config)
    finally:
        if torch := sys.modules.get("torch"):  # undo what a task sets, since other work may follow in this process
            torch.set_grad_enabled(True)
            torch.set_flush_denormal(False)


def extend_module_search(config: Config) -> None:
    sys.path += [folder for folder in map(str, config.import_paths) if folder not in sys.path]


def import_quickly(target: str) -> Callable[..., object]:
    """torch makes a million objects that live for good. Searching them for garbage would slow the start and the end."""
    gc.disable()
    try:
        return import_target(target)
    finally:
        gc.freeze()
        gc.enable()
