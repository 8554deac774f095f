"""The `merope` command. Each of its commands has a module here, with `add_arguments(parser)` and `main(arguments)`.

A module is imported only when its command is named, and imports torch inside `main`, so that help is instant.
"""

import argparse
import importlib
import os
import sys

from runtime import __version__
from runtime.cli._encoding import escape_what_stdout_lacks
from runtime.errors import MeropeError
from runtime.logs import start_logging

COMMANDS = {
    "average": "average the weights of checkpoints",
    "dump": "print a corpus, an HDF file or a search output as JSON lines",
    "export": "write a model as ONNX, or its graph as text",
    "inspect": "list what a checkpoint holds, with statistics and non-finite values",
    "pack": "write a model as a folder with its card, to pass on",
    "run": "run the task that config files describe",
    "score": "count the errors of hypotheses against references, as sclite does",
    "serve": "recognise audio that is sent over HTTP",
    "table": "print one table of the results of finished reports",
    "transcribe": "recognise audio files with a trained model",
    "tune-scales": "find the scales of named scores that give N-best lists the fewest errors",
}
"""What each command does. Its module has its name, with underscores for dashes."""

_DESCRIPTION = """\
Merope's runtime and its tools. Whole experiments are run by `sis`.

  merope transcribe model.pt speech.wav
  merope transcribe --help"""


def build_parser(command: str | None) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of `command` alone."""
    parser = argparse.ArgumentParser(
        prog="merope", description=_DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=f"merope {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name == command:
            module = importlib.import_module(f"runtime.cli.{name.replace('-', '_')}")
            subparser.description = module.__doc__
            subparser.add_argument("--version", action="version", version=f"merope {__version__}")
            subparser.set_defaults(main=module.main)
            subparser.register("type", None, _not_empty)  # for the arguments that name no type
            module.add_arguments(subparser)
    return parser


def _not_empty(word: str) -> str:
    if not word:
        raise argparse.ArgumentTypeError("is empty. Is a shell variable not set?")
    return word


def main(argv: list[str] | None = None) -> int:
    # By default an idle OpenMP thread spins for milliseconds, and on a busy machine starves the one it waits for.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            print(end="", flush=True)  # at exit, it would be too late to handle a closed pipe
    except BrokenPipeError:  # as in `merope dump FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (MeropeError, OSError) as error:
        print(f"merope: error: {_message(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(argv: list[str]) -> int:
    escape_what_stdout_lacks()
    if not argv:
        build_parser(None).print_help()
        return 2
    arguments = build_parser(argv[0]).parse_args(argv)
    start_logging()
    return arguments.main(arguments) or 0


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
