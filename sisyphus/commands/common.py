"""What the commands share."""

import argparse
import contextlib
import dataclasses
import json
import sys
from typing import Any

from sisyphus.errors import SisyphusError
from sisyphus.loader import config_manager


class ConfigExited(SisyphusError):
    """In place of a config's SystemExit, which would end the command as if that had nothing to say."""


def add_configs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "configs",
        nargs="*",
        help="files or functions, as for `sis manager`; by default those of the last manager, if the setting "
        "DEFAULT_CONFIG is set",
    )


def load_graph(configs: list[str]) -> None:
    """What a config prints goes to the error stream, where it cannot spoil the answer."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            config_manager.load_configs(configs)
    except SystemExit as request:
        error = ConfigExited(f"The config calls exit({request.code!r}) before it has built the whole graph.")
        raise error.with_traceback(request.__traceback__) from None


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps({"version": 1, **answer}, indent=1, default=dataclasses.asdict))
