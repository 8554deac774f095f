"""Workers start in containers with an older Python. Opt-in: PYTHON_3_10 names an interpreter with psutil and NumPy."""

import os
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.test_sisyphus.harness import SIS


@pytest.fixture
def python():
    return os.environ.get("PYTHON_3_10") or pytest.skip("set PYTHON_3_10 to an interpreter")


def test_every_recorded_hash_matches(setup, python):
    setup.environment["PYTHONPATH"] = str(ROOT)
    check = Path(__file__).parent / "hash_cases" / "check.py"
    assert setup.sis(program=[python, check]) == "82 of 82 hashes match\n"


@pytest.mark.parametrize("old_manager", [False, True])
def test_jobs_run_there(setup, python, old_manager):
    setup.settings(f"worker_wrapper = lambda job, task_name, call: [{python!r}, *call[1:]]")
    setup.write(
        "recipe/version.py",
        """
        import sys
        from sisyphus import Job

        class Version(Job):
            def __init__(self, text):
                self.text = text
                self.out = self.output_var("version")

            def run(self):
                self.out.set(f"{self.text.get()} {sys.version_info[:2]}")
        """,
    )
    setup.config("""
        from version import Version
        tk.register_output("version", Version(Version(tk.Delayed("on")).out).out)
    """)
    setup.sis("manager", "-r", program=[python, SIS[1]] if old_manager else SIS)
    assert "on (3, 10) (3, 10)" in setup.read("output/version")
