"""Run the task that config files describe.

  merope run base.py experiment.json ++num_epochs 3 ++task eval

Files are Python or JSON, and later ones win. `++key value` wins over all of them.
The signal USR2 prints the stack of every thread.
"""

import argparse
import faulthandler
import importlib.metadata
import logging
import os
import platform
import shlex
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from runtime import __version__, logs
from runtime.config import dry_run
from runtime.config.overrides import split_arguments
from runtime.errors import MeropeError
from runtime.returnn.loading import load_config
from runtime.specs.configs import Config
from runtime.specs.configs.training import CleanupConfig, TrainConfig
from runtime.tasks import run_task
from runtime.training.claims import for_own_setup

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "merope run [--check] CONFIG... [++key value]..."
    parser.add_argument("--check", action="store_true", help="try a few steps on generated data, and keep no file")
    # argparse would take a value such as -1e-3 for an option.
    parser.add_argument("words", type=str, nargs=argparse.REMAINDER, metavar="CONFIG", help="files, and overrides")
    parser.set_defaults(parser=parser)


def main(arguments: argparse.Namespace) -> None:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # the warning of a time limit; training acts on it
    faulthandler.register(signal.SIGUSR2, file=2)
    words, overrides = split_arguments(arguments.words)
    options = arguments.parser.parse_args([word for word in words if word.startswith("-")])
    if not (files := [word for word in words if not word.startswith("-")]):
        arguments.parser.error("name at least one config file")
    with logs.held_back() as notes:
        config = _load(files, overrides)
        if isinstance(config, (TrainConfig, CleanupConfig)) and config.cleanup_old_models is not None:
            config = for_own_setup(config, files[0])
    _open_log(config, ["merope", "run", *["--check"] * arguments.check, *arguments.words], notes)
    _run(config, arguments.check or options.check)


def _load(files: list[str], overrides: Any) -> Config:
    """What a line of a config itself raises needs no traceback."""
    try:
        return load_config(files, overrides)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if frame.filename not in files:
            raise
        raise MeropeError(
            f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}\n    {frame.line}"
        ) from None


def _run(config: Config, check: bool) -> None:
    if check:
        dry_run.check(config)
    elif getattr(config, "dry_run", False):
        dry_run.dry_run(config)
    else:
        run_task(config)


def _open_log(config: Config, command: Sequence[str], notes: Sequence[logging.LogRecord]) -> None:
    logs.start_logging(config.log_verbosity, config.log if isinstance(config.log, Sequence) else [config.log])
    for logger, key in ((logs.batch_log, "log_batch_size"), (logs.memory_log, "torch_log_memory_usage")):
        logger.setLevel(logging.INFO if getattr(config, key, False) else logging.WARNING)
    libraries = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("torch", "numpy"))
    log.info("Merope %s, Python %s (%s), %s", __version__, platform.python_version(), sys.executable, libraries)
    device = getattr(config, "device", "cpu")
    log.info("Host %s, process %d, device %s, folder %s", platform.node(), os.getpid(), device, os.getcwd())
    log.info("Command line: %s", shlex.join(command))
    for note in notes:
        if log.isEnabledFor(note.levelno):
            log.handle(note)
