"""A package that asks for it is imported once for all local workers, which still run current code."""

import pytest

from tests.test_sisyphus.harness import Setup

PACKAGE = """
import os, pathlib
from sisyphus import Job, Task

__sis_preload__ = True
print("A greeting is no report of the launcher.", flush=True)
IMPORTER, VERSION = os.getpid(), "first"

class Step(Job):
    def __init__(self, after, edits):
        self.edits, self.after, self.out = edits, after, self.output_path("facts")

    def tasks(self):
        yield Task("run")

    def run(self):
        pathlib.Path(self.out.get_path()).write_text(f"{VERSION} {'own' if IMPORTER == os.getpid() else 'shared'}")
        if self.edits:
            file = pathlib.Path(__file__)
            file.write_text(file.read_text().replace("fir" + "st", "second"))
"""
CONFIG = """
from steps import Step
from sisyphus import tk
last = None
for number, edits in enumerate([False, True, False]):
    last = Step(last, edits).out
    tk.register_output(str(number), last)
"""


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("installed", ["first shared", "first shared", "second own"]),
        ("recipe", ["first own", "first own", "second own"]),
    ],
)
def test_an_installed_package_is_shared_until_it_is_edited(tmp_path, folder, expected):
    setup = Setup(tmp_path / "setup")
    setup.environment["PYTHONPATH"] = str(setup.path / "installed")
    setup.write(f"{folder}/steps.py", PACKAGE)
    setup.write("config.py", CONFIG)
    setup.run()
    assert [setup.read(f"output/{number}") for number in range(3)] == expected
