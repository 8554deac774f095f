"""One short module for each task, with a function `run(config)`. A module is imported only when its task runs."""

import gc
import sys
from collections.abc import Callable

from runtime.specs.configs import Config
from runtime.specs.ref import import_target


def run_task(config: Config) -> None:
    sys.path += [folder for folder in map(str, config.import_paths) if folder not in sys.path]
    try:
        _import_quickly(config.builds)(config)
    finally:
        if torch := sys.modules.get("torch"):  # undo what a task sets, since other work may follow in this process
            torch.set_grad_enabled(True)
            torch.set_flush_denormal(False)


def _import_quickly(target: str) -> Callable[..., object]:
    """torch makes a million objects that live for good. Searching them for garbage would slow the start and the end."""
    gc.disable()
    try:
        return import_target(target)
    finally:
        gc.freeze()
        gc.enable()
