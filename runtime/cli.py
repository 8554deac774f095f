"""The `merope` command."""

import argparse
import importlib
import os
import sys

from runtime import __version__
from runtime.commands import COMMANDS
from runtime.errors import MeropeError
from runtime.logs import start_logging


def build_parser(command: str | None) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of `command` alone."""
    parser = argparse.ArgumentParser(prog="merope", description="Merope's runtime and its tools.")
    parser.add_argument("--version", action="version", version=f"merope {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name == command:
            module = importlib.import_module(f"runtime.commands.{name.replace('-', '_')}")
            subparser.description = module.__doc__
            subparser.add_argument("--version", action="version", version=f"merope {__version__}")
            subparser.set_defaults(main=module.main)
            module.add_arguments(subparser)
    return parser


def main(argv: list[str] | None = None) -> int:
    # By default an idle OpenMP thread spins for milliseconds, and on a busy machine starves the one it waits for.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    argv = sys.argv[1:] if argv is None else argv
    arguments = build_parser(argv[0] if argv else None).parse_args(argv)
    start_logging()
    try:
        return arguments.main(arguments) or 0
    except BrokenPipeError:  # as in `merope dump FILE | head`
        return 0
    except (MeropeError, OSError) as error:
        print(f"merope: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
