import io
import shutil
from pathlib import Path

import pytest

from runtime.cli import main
from runtime.formats.learning_rates import EpochData, write_learning_rates
from runtime.training.selection import saved_epochs
from tests.by_hand import run

JOB = Path("work/jobs/training/Train.0123456789ab")
PREFIX = JOB / "output/models/epoch"


@pytest.fixture
def clean(experiment, monkeypatch):
    """Twelve epochs, of which 3 is the best by one score and 7 by another."""
    PREFIX.parent.mkdir(parents=True)
    (JOB / "info").touch()
    history = {}
    for epoch in range(1, 13):
        Path(f"{PREFIX}.{epoch:03d}.pt").touch()
        history[epoch] = EpochData(
            1, {"dev_a": abs(epoch - 3), "dev_b": abs(epoch - 7), "train_a": epoch, ":meta:x": None}
        )
    write_learning_rates(PREFIX.with_name("learning_rates"), history)

    def clean(answer="y\n", rule='{"keep_last_n": 1, "keep_best_n": 1, "keep": [9]}', more="", status=0):
        Path("clean.py").write_text(
            f"task, model, cleanup_old_models = 'cleanup_old_models', '{PREFIX}', {rule}\n{more}"
        )
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert main(["run", "clean.py"]) == status
        return saved_epochs(PREFIX)

    return clean


def add_job(name, needs, finished=False):
    (folder := Path(f"work/jobs/other/{name}.ba9876543210")).mkdir(parents=True)
    (folder / "info").write_text(f"INPUT: {Path(needs).absolute()}\n")
    if finished:
        (folder / "finished").touch()


def test_the_last_the_best_and_the_listed_stay(clean):
    assert clean() == [3, 7, 9, 12]


def test_by_default_milestones_stay_too(clean):
    assert clean(rule='{"keep_best_n": 0}') == [5, 10, 11, 12]


def test_nothing_goes_without_a_yes(clean):
    assert len(clean("\n")) == len(clean("no\n")) == len(clean("", status=2)) == 12
    assert len(clean("", more="confirmed = True")) == 4


def test_without_scores_the_best_are_not_guessed(clean):
    PREFIX.with_name("learning_rates").unlink()
    assert len(clean(status=2)) == 12


def test_what_a_job_or_an_output_needs_stays(clean):
    add_job("Recog", f"{PREFIX}.002.pt", finished=True)
    add_job("BestCheckpoint", PREFIX.parent, finished=True)
    Path("output/deep").mkdir(parents=True)
    Path("output/deep/model.pt").symlink_to(Path(f"{PREFIX}.004.pt").absolute())
    assert clean(more="needed_epochs = [6]") == [2, 3, 4, 6, 7, 9, 12]


def test_a_job_that_has_yet_to_choose_an_epoch_keeps_all(clean):
    add_job("BestCheckpoint", PREFIX.parent)
    assert len(clean()) == 12


def test_a_job_that_has_no_folder_yet_counts_and_a_broken_config_stops_all(clean):
    Path("later.py").write_text(
        "from sisyphus import Job, tk\n"
        "class Read(Job):\n"
        "    def __init__(self, name, job_id): self.out = self.output_path('out')\n"
        f"tk.register_output('x', Read('{PREFIX}.005', '{JOB.relative_to('work')}').out)\n"
    )
    Path("broken.py").write_text("def py(): 1 / 0")
    assert len(clean(status=2)) == 12
    Path("broken.py").unlink()
    assert clean() == [3, 5, 7, 9, 12]


@pytest.mark.parametrize("is_link", [False, True])
def test_a_copied_config_never_touches_the_original(clean, tmp_path_factory, capsys, is_link):
    keys = f"model = {str(PREFIX.absolute())!r}\ncleanup_old_models = {{'keep_best_n': 0, 'keep': []}}"
    (JOB / "output/config.py").write_text(keys)
    copy = tmp_path_factory.mktemp("copy") / JOB
    copy.parent.mkdir(parents=True)
    copy.symlink_to(JOB.absolute()) if is_link else shutil.copytree(JOB, copy)
    status = main(["run", str(copy / "output/config.py"), "++task", "cleanup_old_models", "++confirmed", "True"])
    assert len(saved_epochs(PREFIX)) == 12 and status == (2 if is_link else 0)
    if not is_link:
        assert saved_epochs(copy / "output/models/epoch") == [11, 12]
        assert f"MB in {copy}/output/models" in capsys.readouterr().out


def test_a_training_cleans_up_as_it_goes_and_can_still_resume(experiment):
    rule = {"keep_last_n": 1, "keep_best_n": 0, "keep": [2]}
    assert run(cleanup_old_models=rule, num_epochs=4) == run(cleanup_old_models=rule, num_epochs=5) == 0
    assert saved_epochs("net/epoch") == [2, 5]
