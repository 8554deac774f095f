"""The commands, from the parsers that they use."""

import argparse
import contextlib
import re
from collections.abc import Iterator
from unittest import mock

from manual.reference.entries import Entry, Page, Row, Table
from runtime import cli as merope
from sisyphus import cli as sis

_COMMON_FLAGS = ("--help", "--version")


def parser_of(program: str, command: str) -> argparse.ArgumentParser:
    """The parser that `PROGRAM COMMAND --help` describes."""
    if program == "merope":
        return _subcommands(merope.build_parser(command))[command]
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        contextlib.suppress(SystemExit),
    ):
        sis._find(command)(["--help"])
    return print_help.call_args.args[0]


def _subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    actions = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return {name: each for action in actions for name, each in action.choices.items()}


def pages() -> list[Page]:
    return [
        _page("sis", sis._parser(), [*sis._added_commands(), *sis._COMMANDS]),
        _page("merope", merope.build_parser(None), list(merope.COMMANDS)),
    ]


def _page(program: str, parser: argparse.ArgumentParser, commands: list[str]) -> Page:
    entries = [each for name in commands for each in _entries(f"{program} {name}", parser_of(program, name))]
    introduction = "Every command also takes `--help` and `--version`."
    return Page(program, program, introduction, {"": [_entry(program, parser), *entries]})


def _entries(command: str, parser: argparse.ArgumentParser) -> Iterator[Entry]:
    yield _entry(command, parser)
    for name, subparser in _subcommands(parser).items():
        yield from _entries(f"{command} {name}", subparser)


def _entry(command: str, parser: argparse.ArgumentParser) -> Entry:
    rows = [
        _row(action, parser)
        for action in parser._actions
        if action.help not in (None, argparse.SUPPRESS) and not set(action.option_strings) & set(_COMMON_FLAGS)
    ]
    usage = re.sub(r"\[-h\] |\[--version\] |^usage: ", "", " ".join(parser.format_usage().split()) + " ")
    description = "\n\n".join(filter(None, [parser.description, parser.epilog]))
    return Entry(command, description, [command], _wrapped(usage), "sh", [Table("Argument", rows)])


def _wrapped(usage: str, width: int = 100) -> str:
    """Lines break between options only."""
    lines = [""]
    for word in re.findall(r"[\[(].*?[\])](?= [^\]]|\s*$)|\S+", usage):
        if len(lines[-1]) + len(word) > width:
            lines.append("   ")
        lines[-1] += f" {word}"
    return "\n".join(lines).strip()


def _row(action: argparse.Action, parser: argparse.ArgumentParser) -> Row:
    formatter = argparse.HelpFormatter(parser.prog)
    name = ", ".join(action.option_strings) or str(action.metavar or action.dest)
    takes_value = action.option_strings and action.nargs != 0
    value = formatter._format_args(action, action.dest.upper()) if takes_value else ""
    text = formatter._expand_help(action)
    has_default = action.default not in (None, False, [], "", argparse.SUPPRESS) and action.nargs != 0
    if has_default and str(action.default) not in text:
        text += f" (default: {action.default})"
    return Row(f"{name} {value}".strip(), description=text)
