"""Follows the tutorial from its first command on a corpus to its last: `python -m tests.test_docs.follow_tutorial`.

It applies each diff to the setup, runs each command, and writes what they printed to `transcript.json`. Jobs run in
this process just before the manager would start them, since under it each would import torch anew.
"""

import contextlib
import io
import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from jobs import _launcher
from runtime import cli as merope
from sisyphus import tk
from tests.one_process import jobs_of_setup
from tests.test_docs.pages import TUTORIAL, blocks

SETUP = Path("setups/own_data.py")
NEW_TEST_SET = Path("data/new.csv")
STARTED_ELSEWHERE = ("sis init", "cd ", "sis web")  # by the caller, and by the tests of the live view


def apply_diff(diff):
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] in (" ", sign)) for sign in "-+")
    assert SETUP.read_text().count(before) == 1, f"{SETUP} lacks {before!r}"
    SETUP.write_text(SETUP.read_text().replace(before, after))


def launch(config_file, **_):
    assert merope.main(["run", config_file]) == 0


def run_jobs_ahead():
    """All but the import that is meant to fail and those behind it, for as long as it has not succeeded."""
    tk.sis_graph.targets.clear()
    runpy.run_path(str(SETUP))["py"]()
    for job in jobs_of_setup():
        is_ready = all(path.available() for path in job._sis_inputs)
        if is_ready and not job._sis_finished() and job.get_one_alias() != "own_data/corpora/new":
            tk.run_job(job)
            Path(job._sis_path("finished", abspath=True)).touch()  # as the manager would


def run_command(line):
    program, *arguments = shlex.split(line)
    if program == "merope":
        with contextlib.redirect_stdout(io.StringIO()) as output:
            return merope.main(arguments), output.getvalue()
    if "--retry" in arguments:
        NEW_TEST_SET.write_text(NEW_TEST_SET.read_text().replace("misspelt-", ""))
    if arguments[0] == "manager":
        run_jobs_ahead()
    command = [sys.executable, "-m", "sisyphus", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


def commands(block):
    lines = block.code.splitlines()
    return lines if block.language == "sh" else [line[2:] for line in lines if line.startswith("$ ")]


def follow():
    for block in blocks(TUTORIAL, "diff", "sh", "console"):
        if block.language == "diff":
            apply_diff(block.code)
        else:
            yield from (
                (line, *run_command(line)) for line in commands(block) if not line.startswith(STARTED_ELSEWHERE)
            )


if __name__ == "__main__":
    _launcher.launch = launch
    Path("transcript.json").write_text(json.dumps(list(follow())))
