"""What the commands share."""

import argparse
import contextlib
import dataclasses
import json
import sys
from typing import Any

from sisyphus.loader import config_manager


def add_configs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="*", help="files or functions, as for `sis manager`")


def load_graph(configs: list[str]) -> None:
    """What a config prints goes to the error stream, where it cannot spoil the answer."""
    with contextlib.redirect_stdout(sys.stderr):
        config_manager.load_configs(configs)


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps({"version": 1, **answer}, indent=1, default=dataclasses.asdict))
