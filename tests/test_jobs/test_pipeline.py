"""One experiment from audio to a report, through the real manager. It is killed once while it trains."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest
import torch

from runtime import cli
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.priors import read_prior
from runtime.formats.search_output import read_best
from sisyphus import gs
from tests.support import ROOT
from tests.test_jobs.pipeline import WHOLE, report_rows, write_experiment
from tests.test_sisyphus.harness import Setup

# As sitecustomize.py, it holds the training up just before its third checkpoint appears.
GATE = """
import os, pathlib, time

def hold_up(source, target, replace=os.replace, **options):
    if str(target).endswith("epoch.003.pt"):
        pathlib.Path(__file__).with_name("reached").touch()
        time.sleep(600)
    replace(source, target, **options)

os.replace = hold_up
"""


@pytest.fixture(scope="module")
def setup(tones, tmp_path_factory, request):
    setup = Setup(tmp_path_factory.mktemp("pipeline") / "a setup")
    request.addfinalizer(setup.stop)
    write_experiment(setup.path, tones, WHOLE.format(beam=4))
    gate = setup.write("gate/sitecustomize.py", GATE).parent
    setup.environment["SIS_DEFAULT_ENVIRONMENT_SET"] = repr(gs.DEFAULT_ENVIRONMENT_SET | {"PYTHONPATH": str(gate)})
    manager = setup.start("manager", "-r", "experiment.py")
    manager.wait_until((gate / "reached").exists)
    for process in [psutil.Process(manager.process.pid), *psutil.Process(manager.process.pid).children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    manager.kill()
    del setup.environment["SIS_DEFAULT_ENVIRONMENT_SET"]
    setup.run("experiment.py")
    return setup


def folders(setup):
    return {str(path.relative_to(setup.path / "work/jobs")) for path in setup.path.glob("work/jobs/*/*")}


def test_the_report_has_a_low_wer_and_its_transcripts(setup):
    [row] = report_rows(setup.path)
    assert (row["system"], row["test_set"]) == ("fused", "dev") and row["errors"] <= 2
    report = setup.path / "output/tones"
    hypotheses, references = read_best(report / row["hypotheses"]), read_best(report / row["references"])
    assert hypotheses.keys() == references.keys() and len(hypotheses.items() - references.items()) <= row["errors"]
    assert "tones/ctc" in (report / "report.html").read_text()


def test_the_report_knows_every_job_behind_it(setup):
    results = json.loads(setup.read("output/tones/results.json"))
    assert set(results["rows"][0]["jobs"]) == {f"jobs/{name}" for name in folders(setup) if "Report" not in name}
    assert all(job["versions"]["torch"] == torch.__version__ for job in results["jobs"].values())
    restarted = [job["alias"] for job in results["jobs"].values() if not job["compute"]["complete"]]
    assert "tones/ctc" in restarted


def test_the_killed_training_equals_its_config_run_by_hand(setup, tmp_path):
    output = (setup.path / "alias/tones/ctc/output").resolve()
    config = (output / "config.py").read_text().replace(str(output), str(tmp_path))
    (tmp_path / "config.py").write_text(config)
    command = [sys.executable, "-m", "runtime", "run", tmp_path / "config.py"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    by_hand, by_job = (read_checkpoint(folder / "models/epoch.020.pt")["model"] for folder in (tmp_path, output))
    torch.testing.assert_close(by_hand, by_job, rtol=0, atol=0)


def test_a_rerun_by_hand_writes_the_same_prior(setup):
    [output] = setup.path.glob("work/jobs/forward/ComputePrior.*/output")
    before = read_prior(output / "prior.txt")
    (output / "prior.txt").unlink()
    assert cli.main(["run", str(output / "config.py")]) == 0
    assert read_prior(output / "prior.txt") == pytest.approx(before)
    assert torch.tensor(before).exp().sum() == pytest.approx(1) and len(before) == 4


def test_provenance_holds_what_the_id_does_not(setup):
    record = json.loads((setup.path / "alias/tones/ctc/output/provenance.json").read_text())
    assert (record["threads"], record["kernels"], record["rqmt"]["mem"]) == (1, {"ctc": "numba"}, 2)
    assert record["versions"]["torch"] == torch.__version__


def test_a_second_run_starts_no_job(setup):
    text = setup.run("experiment.py")
    assert "running" not in text
    assert text.count(setup.read("output/tones/table.txt")) == 1


def test_another_beam_size_reruns_only_the_search(setup, tones, tmp_path):
    copy = Setup(tmp_path / "moved")
    shutil.copytree(setup.path, copy.path, symlinks=True, dirs_exist_ok=True)
    write_experiment(copy.path, tones, WHOLE.format(beam=3))
    copy.run("experiment.py")
    new = {name.split("/")[1].split(".")[0] for name in folders(copy) - folders(setup)}
    assert new == {"Recog", "ScaleTuning", "Score", "Report"}
