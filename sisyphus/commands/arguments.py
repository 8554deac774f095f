"""What the argument parsers of all `sis` commands share."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any


class Parser(argparse.ArgumentParser):
    """Has `--version`, keeps the lines of its description, and takes no abbreviations."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)
        self.add_argument("--version", action=_ShowVersion, nargs=0, help="show Merope's version and exit")


def new_parser(name: str, command: Callable[..., Any]) -> Parser:
    """The description is the command's docstring: one line, and then indented examples."""
    return Parser(prog=f"sis {name}", description=inspect.getdoc(command))


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib import metadata  # slow, so only when needed

        try:
            print(f"merope {metadata.version('merope')}")
        except metadata.PackageNotFoundError:
            print("merope, from a checkout that is not installed")
        parser.exit()
