"""Run the task that config files describe."""

import argparse
import signal
from collections.abc import Sequence

from runtime.config.loading import load_config
from runtime.logs import start_logging
from runtime.tasks import run_task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="later files win")


def main(arguments: argparse.Namespace) -> None:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # the warning of a time limit; training acts on it
    config = load_config(arguments.configs)
    start_logging(config.log_verbosity, config.log if isinstance(config.log, Sequence) else [config.log])
    run_task(config)
