"""`make check-wheel`: from the sources to an sdist, to a wheel, to an experiment in another environment.

That environment borrows the dependencies of this one, but not its Merope.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.test_jobs.pipeline import GREEDY, report_rows, write_experiment
from tests.test_sisyphus.harness import Setup
from tests.test_sisyphus.test_web.support import View

PACKAGES = ("sisyphus", "jobs", "runtime")
TEMPLATE = ("recipe", "setups", "settings.py")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("SIS_", "PYTHON"))}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contents(root, entries):
    paths = [path for entry in entries for path in [root / entry, *(root / entry).rglob("*")]]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    return {str(file.relative_to(root)): file.read_bytes() for file in files}


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": environment}))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built in a copy, since the file list that an earlier build left in the checkout could hide an omission."""
    source = tmp_path_factory.mktemp("source")
    for entry in ROOT.iterdir():
        if entry.is_file():
            shutil.copy(entry, source)
        elif entry.name in (*PACKAGES, *TEMPLATE, "docs"):
            shutil.copytree(entry, source / entry.name)
    run(sys.executable, "-c", "from setuptools.build_meta import build_sdist; build_sdist('dist')", cwd=source)
    [sdist] = source.glob("dist/*.tar.gz")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=source / "dist")
    [wheel] = source.glob("dist/*.whl")
    return wheel


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", wheel, cwd=folder)
    borrowed = Path(importlib.util.find_spec("torch").origin).parents[1]
    (site_packages(folder) / "borrowed.pth").write_text(f"{borrowed}\n")
    return folder


@pytest.fixture
def setup(environment, tmp_path):
    run(environment / "bin/sis", "init", "my setup", cwd=tmp_path)
    return tmp_path / "my setup"


def test_every_file_of_the_packages_is_installed_and_nothing_else(environment):
    site = site_packages(environment)
    installed = {name for name in contents(site, PACKAGES) if not name.startswith("jobs/_template/")}
    assert installed == set(contents(ROOT, PACKAGES))
    assert {entry.name for entry in site.iterdir() if entry.suffix not in (".pth", ".dist-info")} == set(PACKAGES)


def test_init_copies_the_checkouts_template(setup):
    assert contents(setup, TEMPLATE) == contents(ROOT, TEMPLATE)


def test_the_job_ids_are_the_checkouts(environment, setup):
    configs = [f"setups/{file.name}" for file in sorted(ROOT.glob("setups/[!_]*.py"))]
    arguments = ["console", "--script", "-c", "for job in tk.sis_graph.jobs(): print(job.job_id())", *configs]
    installed = sorted(run(environment / "bin/sis", *arguments, cwd=setup).split())
    assert len(installed) > len(configs)
    assert installed == sorted(run(sys.executable, "-m", "sisyphus", *arguments, cwd=ROOT).split())


def test_the_command_for_an_extra_has_its_requirements(environment, tmp_path):
    script = "from runtime.specs._extras import install_command; print(install_command('tuning'))"
    assert "optuna>=" in run(environment / "bin/python", "-c", script, cwd=tmp_path)


def test_the_view_is_served(environment, tmp_path, request):
    toy = Setup(tmp_path / "toy")
    request.addfinalizer(toy.stop)
    toy.environment = ENVIRONMENT
    toy.config("target('a')")
    view = View(toy.start("web", "--port", "0", program=[environment / "bin/sis"]))
    assert view.get("setup")["states"] == ["runnable"]
    assert [view.request(path).status for path in ("/", "/static/main.js")] == [200, 200]


def test_an_experiment_runs_to_its_report(environment, setup, tones):
    write_experiment(setup, tones, GREEDY)
    run(environment / "bin/sis", "manager", "-r", "experiment.py", cwd=setup)
    [row] = report_rows(setup)
    assert row["wer"] < 50
    assert "greedy" in (setup / "output/tones/report.html").read_text()
    assert "WER" in run(
        environment / "bin/merope", "score", row["references"], row["hypotheses"], cwd=setup / "output/tones"
    )
