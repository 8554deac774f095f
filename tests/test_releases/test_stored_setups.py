"""What users stored with a release opens in every later one: see store_setup.py."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from runtime.cli import main
from runtime.config.loading import load_config
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.search_output import read_best, read_nbest
from tests.test_releases.store_setup import ORIGIN
from tests.test_sisyphus.harness import Setup

ARCHIVES = sorted(Path(__file__).parent.glob("setup-*.tar.xz"))


def forget_recipe():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "recipe"}


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path, monkeypatch):
    """With the recipes and settings of its time. Its `recipe` takes the place of ours in this process."""
    ours = forget_recipe()
    setup = Setup(tmp_path / "setup")
    with tarfile.open(request.param) as archive:
        archive.extractall(setup.path, filter="tar")
    for config in setup.path.glob("work/**/config.py"):
        config.write_text(config.read_text().replace(str(ORIGIN), str(setup.path)))
    monkeypatch.syspath_prepend(setup.path)
    yield setup
    setup.stop()
    forget_recipe()
    sys.modules.update(ours)


def jobs_of(setup):
    return sorted(info.parent for info in setup.path.glob("work/**/info"))


def configs_of(setup, job_class):
    configs = sorted(setup.path.glob(f"work/**/{job_class}.*/output/config.py"))
    assert configs
    return configs


def test_a_release_is_stored():
    assert ARCHIVES


def test_nothing_runs_again(stored):
    before = jobs_of(stored)
    assert "running" not in stored.run("experiment.py")
    status = json.loads(stored.sis("status", "--json", "--all", "experiment.py"))
    assert jobs_of(stored) == before and len(status["jobs"]) == len(before) == status["counts"]["finished"]
    assert len(json.loads(stored.read("output/tones/results.json"))["rows"]) == 3


def test_an_edit_is_explained_by_the_stored_jobs(stored):
    stored.write("experiment.py", stored.read("experiment.py").replace("rate=0.02", "rate=0.03"))
    assert "Train: training.schedule.rate 0.02 -> 0.03" in stored.sis("why", "experiment.py")


def test_every_config_loads(stored):
    assert len({load_config([config]).task for config in stored.path.glob("work/**/config.py")}) >= 12


def test_the_models_give_the_scores_that_they_gave(stored, in_process):
    for config in configs_of(stored, "Recog"):
        file = load_config([config]).output_nbest
        expected = {tag: hypotheses[0][0] for tag, hypotheses in read_nbest(file).items()}
        Path(file).unlink()
        assert main(["run", str(config)]) == 0
        assert {tag: found[0][0] for tag, found in read_nbest(file).items()} == pytest.approx(expected, abs=1e-3)


def test_the_trainings_go_on(stored, in_process):
    for config in configs_of(stored, "Train"):
        history = config.with_name("learning_rates")
        before = read_learning_rates(history)
        assert main(["run", str(config), "++num_epochs", str(len(before) + 1), "++num_workers", "0"]) == 0
        *old, _ = read_learning_rates(history).values()
        assert old == list(before.values())


def test_the_report_can_be_made_again_from_stored_results(stored, in_process):
    [config] = configs_of(stored, "Report")
    results = config.with_name("report") / "results.json"
    before = json.loads(results.read_text())["rows"]
    shutil.rmtree(results.parent)
    assert main(["run", str(config)]) == 0
    for old, new in zip(before, json.loads(results.read_text())["rows"], strict=True):
        assert old["errors"] == new["errors"] and read_best(results.parent / new["hypotheses"])


def test_a_checkpoint_transcribes_by_itself(stored, in_process, capsys):
    [config] = configs_of(stored, "AvgCheckpoints")
    assert main(["transcribe", str(config.parent), str(stored.path / "data/dev-0.wav")]) == 0
    assert "dev-0" in capsys.readouterr().out
