"""Every `sis` and `merope` command line in the manual is one that the real parser takes."""

import argparse
import contextlib
import io
import itertools
import re
import shlex

import pytest

from manual.reference.commands import parser_of
from runtime.config.overrides import split_arguments
from sisyphus import cli as sis
from tests.test_docs.pages import PAGES, blocks, inline_code

COMMAND = re.compile(r"^(?:\$ )?(?:[A-Z_]+=\S+ )*(?:\.venv/bin/)?((?:sis|merope) .*)", re.MULTILINE)


def parse(line, is_whole=True):
    """A line that is not whole stands in prose: it may lack required arguments, or the value of its last option."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;>")
    lexer.whitespace_split = True
    program, *arguments = itertools.takewhile(lambda word: word.strip("|&;>"), lexer)
    if arguments in (["--help"], ["--version"]):
        return
    if program == "sis":
        options = sis._parser().parse_args(arguments)
        arguments = [options.command, *options.arguments]
    command, *arguments = arguments
    parser = parser_of(program, command)
    if command == "run":
        arguments = [word for word in split_arguments(arguments)[0] if word.startswith("-")]
    if not is_whole:
        for action in parser._actions:
            action.required = False
            if arguments and arguments[-1] in action.option_strings and action.nargs != 0:
                arguments.append("1")
    if any(action.nargs in (argparse.PARSER, argparse.REMAINDER) for action in parser._actions):
        parser.parse_args(arguments)
    else:
        parser.parse_intermixed_args(arguments)


def refusal(line, is_whole=True):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            parse(line, is_whole)
        except (SystemExit, Exception) as error:
            return f"{line}: {errors.getvalue() or repr(error)}"
    return None


def filled_in(synopsis):
    """`sis web [CONFIG...] [--port N]` with all that is optional, and numbers where they are needed."""
    return re.sub(r"\b(N|PORT)\b", "1", re.sub(r"[\[\]]|\.\.\.", "", synopsis))


def test_the_command_lines_in_code_blocks():
    code = [block.code.replace("\\\n", "") for page in PAGES for block in blocks(page, "sh", "console", "text")]
    lines = COMMAND.findall("".join(code))
    assert len(lines) > 30
    assert list(filter(None, map(refusal, lines))) == []


def test_the_commands_in_prose():
    lines = {filled_in(line) for page in PAGES for span in inline_code(page) for line in COMMAND.findall(span)}
    assert len(lines) > 30
    assert [problem for line in sorted(lines) if (problem := refusal(line, is_whole=False))] == []


@pytest.mark.parametrize(
    "line",
    ["sis manger", "sis manager --rerun", "sis web --port x", "merope dumb a", "merope run a.py --chek", "merope dump"],
)
def test_a_wrong_line_would_be_noticed(line):
    assert refusal(line)
    assert bool(refusal(line, is_whole=False)) == (line != "merope dump")
