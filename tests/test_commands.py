"""What all commands of `sis` and `merope` have in common."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import soundfile

from runtime import __version__
from runtime import cli as merope
from runtime.cli import COMMANDS
from sisyphus import cli as sis
from tests.support import ROOT

MAINS = {"sis": sis.main, "merope": merope.main}
SHORTCUTS = ("clean_unused", "clean_jobs", "clean_by_keep_value", "import_from_dir", "remove_job_and_descendants")
EVERY_COMMAND = [
    "sis",
    *(f"sis {name}" for name in sis._COMMANDS | sis._added_commands()),
    *(f"sis shortcut {name}" for name in SHORTCUTS),
    "merope",
    *(f"merope {name}" for name in COMMANDS),
]

pytestmark = pytest.mark.usefixtures("in_process")


def call(command):
    program, *arguments = shlex.split(command)
    try:
        return MAINS[program](arguments)
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_version(command, capsys):
    assert call(f"{command} --version") == 0
    assert capsys.readouterr().out == f"merope {__version__}\n"


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_help_explains_each_argument_and_has_examples_that_parse(command, capsys, monkeypatch):
    parsers, format_help = [], argparse.ArgumentParser.format_help
    monkeypatch.setattr(argparse.ArgumentParser, "format_help", lambda self: parsers.append(self) or format_help(self))
    assert call(f"{command} --help") == 0
    [parser] = parsers
    assert [action.dest for action in parser._actions if not action.help and action.nargs != argparse.PARSER] == []

    examples = re.findall(rf"^ +{command}\b([^|\n]*)", parser.description.replace("\\\n", ""), re.MULTILINE)
    assert examples
    if " " in command:  # the program's own parser knows the arguments of no command
        has_subcommands = any(action.nargs in (argparse.PARSER, argparse.REMAINDER) for action in parser._actions)
        for example in examples:
            (parser.parse_args if has_subcommands else parser.parse_intermixed_args)(shlex.split(example))


def test_help_imports_no_torch():
    script = """
import contextlib, io, json, sys
from runtime.cli import main as merope
from sisyphus.cli import main as sis
for program, *arguments in map(str.split, json.loads(sys.argv[1])):
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        globals()[program]([*arguments, "--help"])
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, json.dumps(EVERY_COMMAND)], cwd=ROOT) == b"False\n"


@pytest.mark.parametrize(("module", "status"), [("sisyphus", 141), ("runtime", 0)])
def test_a_closed_pipe_is_no_error(module, status):
    reading, writing = os.pipe()
    os.close(reading)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open(writing, "wb") as pipe:
        command = [sys.executable, "-m", module, "--help"]
        done = subprocess.run(command, cwd=ROOT, env=environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.parametrize("command", ["sis status", "merope dump FILE"])
def test_ctrl_c_while_the_command_is_imported(command, monkeypatch, capsys):
    def interrupt(name):
        raise KeyboardInterrupt

    monkeypatch.setattr(sis, "_find", interrupt)
    monkeypatch.setattr(merope, "build_parser", interrupt)
    assert call(command) == 130
    assert capsys.readouterr().err == ""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "empty").touch()
    soundfile.write(tmp_path / "speech.wav", [0.0] * 800, 8000)
    (tmp_path / "binary").write_bytes(bytes(range(255, -1, -1)))
    (tmp_path / "best.py").write_text("{'a': 'x y'}")
    (tmp_path / "nbest.py").write_text("{'a': [(-1.0, 'x y'), (-2.0, 'x')]}")


TUNE = "merope tune-scales --names a b --fixed-scales a 1 --scores nbest.py"
READERS = [
    "merope average {} -o average.pt",
    "merope dump {}",
    "merope export {} --graph graph.txt",
    "merope inspect {}",
    "merope score {} best.py",
    "merope score best.py best.py --compare {}",
    "merope serve {}",
    "merope transcribe {} speech.wav",
    TUNE + " {} --ref best.py",
]


@pytest.mark.parametrize("command", READERS)
def test_a_useless_input_is_named_in_one_line(command, files, capsys):
    for name in ("absent", "folder", "empty", "binary", "empty/below"):
        assert call(command.format(name)) == 2
        [message] = [line for line in capsys.readouterr().err.splitlines() if not re.match(r"\d\d:\d\d:\d\d ", line)]
        assert message.startswith("merope: error: ") and name in message
    assert call(command.format("''")) == 2
    assert "is empty. Is a shell variable not set?" in capsys.readouterr().err


def test_a_mistake_in_a_config_shows_its_line(files, tmp_path, capsys):
    (tmp_path / "misspelt.py").write_text("task = 'nop'\nlog = nothing\n")
    assert call("merope run misspelt.py") == 2
    message = "misspelt.py, line 2: NameError: name 'nothing' is not defined\n    log = nothing\n"
    assert capsys.readouterr().err == f"merope: error: {message}"


@pytest.mark.parametrize(
    ("output", "message"),
    [(".", ".: Is a directory"), ("folder", "folder: Is a directory"), ("empty/below", "empty: Not a directory")],
)
def test_an_impossible_output_is_named(output, message, files, capsys):
    assert call(f"{TUNE} nbest.py --ref best.py --output-scales {output}") == 2
    assert capsys.readouterr().err.endswith(f"merope: error: {message}\n")
