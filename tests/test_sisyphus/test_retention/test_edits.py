"""Code that is edited while jobs wait or run."""

import pytest

from tests.test_sisyphus.harness import TWO_SLOTS

CALC = """
from toy import *
from shared import VERSION
class Calc(Job):
    __sis_version__ = (1, VERSION)
    def __init__(self, source, options, version=1):
        options["changed by"] = "__init__"
        self.out = self.output_path("out")
    def source_files(self):
        return ["net.py"]
    def run(self):
        Path(self.out).write_text("old")
"""


@pytest.mark.parametrize(
    ("edits", "runs"),
    [
        pytest.param([("recipe/calc.py", "(1, ", "(2, ")], False, id="version"),
        pytest.param([("recipe/calc.py", "version=1", "version=1, more=2")], False, id="argument"),
        pytest.param([("recipe/shared.py", "1", "2")], False, id="imported-version"),
        pytest.param([("net.py", "1", "2"), ("config.py", "version=1", "version=2")], False, id="version-in-config"),
        pytest.param([("recipe/calc.py", '"old"', '"new"'), ("net.py", "1", "2")], True, id="same-id"),
        pytest.param([("config.py", "version=1", "version=2")], True, id="same-code"),
    ],
)
def test_a_waiting_job_runs_new_code_only_under_an_id_that_this_code_gives_it(lab, edits, runs):
    lab.write("recipe/calc.py", CALC)
    lab.write("recipe/shared.py", "VERSION = 1")
    lab.write("net.py", "WIDTH = 1")
    lab.config("from calc import Calc\noutput('a', Calc(Step('slow', code='until(\"go\")').out, {}, version=1).out)")
    manager = lab.start("manager", "-r")
    lab.wait_for_event("start slow")
    for edit in edits:
        lab.edit(*edit)
    lab.write("go")
    assert ("no config gives the job this id" in manager.finish(status=0 if runs else 1)) != runs
    assert len(list(lab.path.glob("work/calc/*/output/out"))) == runs
    if not runs:
        for name, old, new in edits:
            lab.edit(name, new, old)
        assert "All done" in lab.run() and lab.read("output/a") == "old"


@pytest.mark.parametrize(
    ("options", "first_try"),
    [
        pytest.param("args=[1, 2]", "pass", id="array"),
        pytest.param("resume='run'", "sys.exit(75)", id="paused"),
        pytest.param("resume='run', tries=2", "Path('progress').write_text('0.5'); 1 / 0", id="failed-halfway"),
    ],
)
def test_an_edit_between_two_workers_of_a_job_is_drift(lab, options, first_try):
    lab.settings(TWO_SLOTS.replace("cpus=2", "cpus=1"), "JOB_AUTO_CLEANUP = True")
    lab.config(f"target('a', code='if first_time(): until(\"go\"); ' + {first_try!r}, {options})")
    manager = lab.start("manager", "-r")
    lab.wait_until(lab.events)
    lab.edit("recipe/toy.py", "+ self.name", "+ self.name.upper()")
    lab.write("go")
    manager.finish()
    assert [drift["jobs"] for drift in lab.json("status")["drift"]] == [["toy/Step.a"]]
    lab.sis("why", "--accept")
    assert lab.json("status")["drift"] == []
