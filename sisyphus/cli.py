"""The `sis` command: finds the subcommand and shows its errors.

A subcommand is a function from its arguments to an exit status, imported only when it is called. Other packages add
theirs to the entry point group `sisyphus.commands`; the first line of the function's docstring is its help.
"""

import argparse
import errno
import logging
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable
from typing import Any

import sisyphus
from sisyphus.commands.arguments import Parser
from sisyphus.errors import SisyphusError, describe_briefly

Command = Callable[[list[str]], int | None]

_DESCRIPTION = """\
Run what is missing of a graph of jobs.

Example:
  sis init my-experiments
  cd my-experiments
  sis manager -r"""

_COMMANDS = {
    "manager": "sisyphus.commands.manager:main",
    "status": "sisyphus.commands.status:main",
    "why": "sisyphus.commands.why:main",
    "log": "sisyphus.commands.log:main",
    "clean": "sisyphus.commands.clean:main",
    "web": "sisyphus.commands.web:main",
    "console": "sisyphus.commands.console:main",
    "shortcut": "sisyphus.commands.shortcut:main",
    "worker": "sisyphus.commands.worker:main",
}
_UNLISTED_COMMANDS = {
    "m": _COMMANDS["manager"],
    "c": _COMMANDS["console"],
    "s": _COMMANDS["shortcut"],
    "launcher": "sisyphus.commands.launcher:main",
    "needs": "sisyphus.commands.needs:main",
    "node": "sisyphus.commands.node:main",
}


def main(argv: list[str] | None = None) -> int:
    if getattr(sisyphus, "IMPLEMENTATION", None) != "merope":
        sys.exit(
            "sis: another package named sisyphus, RWTH's or the task queue on PyPI, is installed over Merope's in "
            f"{sisyphus.__path__[0]}. Run `pip uninstall sisyphus merope`, then install Merope again."
        )
    try:
        try:
            return _run(argv)
        finally:
            print(end="", flush=True)  # at exit, it would be too late to handle a closed pipe
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `sis status | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        print(_explain(error), file=sys.stderr)
        return 1


def _run(argv: list[str] | None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.help or not options.command:
        print(parser.format_help() + "\n" + _command_list())
        return 0 if options.help else 2
    _set_up_logging(options.log_level)
    return _find(options.command)(options.arguments + options.config) or 0


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="sis", description=_DESCRIPTION, add_help=False)
    parser.add_argument("-h", "--help", action="store_true", help="show this text")
    parser.add_argument(
        "--log_level", type=int, default=logging.INFO, metavar="N", help="10 debug and tracebacks, 20 info, 30 warning"
    )
    parser.add_argument("--config", action="append", default=[], help="a config to load; may be repeated")
    parser.add_argument("command", nargs="?", help="see below")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see `sis COMMAND --help`")
    return parser


def _added_commands() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, so only when needed

    return {entry.name: entry.value for entry in entry_points(group="sisyphus.commands")}


def _find(name: str) -> Command:
    location = (_COMMANDS | _UNLISTED_COMMANDS).get(name) or _added_commands().get(name)
    if location is None:
        raise SisyphusError(f"There is no command {name!r}. Known: {', '.join(_COMMANDS | _added_commands())}.")
    return pkgutil.resolve_name(location)


def _command_list() -> str:
    lines = ["commands:"]
    for name in _COMMANDS | _added_commands():
        summary = (_find(name).__doc__ or "").partition("\n")[0]
        lines.append(f"  {name:10}{summary}")
    return "\n".join(lines)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = error.filename or sisyphus.gs.BASE_DIR
        advice = "Free some space, then start again. `sis clean` lists the job folders that no config needs."
        return f"sis: the disk is full at {where}. Finished work is safe. {advice}"
    if logging.root.isEnabledFor(logging.DEBUG):
        return "".join(traceback.format_exception(error)).rstrip()
    return f"sis: {describe_briefly(error, sisyphus.gs.BASE_DIR)}"


class _CurrentStderr(logging.Handler):
    """Looks `sys.stderr` up for each line, because the live table replaces it in order to print above itself."""

    def emit(self, record: Any) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:  # a full disk or a closed terminal must not stop the work
            return


def _set_up_logging(level: int) -> None:
    logging.basicConfig(
        level=level, format="[%(asctime)s] %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=[_CurrentStderr()]
    )
