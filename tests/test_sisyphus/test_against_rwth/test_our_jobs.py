import json
import shutil

import pytest

from tests.support import ROOT
from tests.test_jobs.test_own_jobs import write_guide
from tests.test_sisyphus.test_against_rwth.support import JOB_IDS, NO_WAITING, under_both
from tests.tiny import MODEL

TINY = """
from jobs import InitModel, Recog, Score
from runtime.specs import *
from sisyphus import tk

start = InitModel({model!r}, Vocabulary(file={vocabulary!r}, unit="word"))
recog = Recog(start.out_model, {dev!r}, Greedy())
recog.rqmt["cpu"] = 1
tk.register_output("words", Score(recog.out_best, {dev!r}).out_ref_words)
"""


@pytest.fixture(autouse=True)
def _templates(setup, rwth_sis):
    shutil.copy(ROOT / "settings.py", setup.path)
    for folder in ("recipe", "setups"):
        shutil.copytree(ROOT / folder, setup.path / folder, dirs_exist_ok=True)
    setup.environment |= NO_WAITING


def test_the_quickstart_has_the_same_ids(setup, rwth_sis):
    ours, theirs = under_both(setup, rwth_sis, JOB_IDS, "setups/quickstart.py")
    assert ours == theirs and any("Train." in job_id for job_id in ours)


def test_a_recognition_runs_there_and_counts_as_finished_here(setup, rwth_sis, tones):
    files = {"vocabulary": tones.vocabulary.file, "dev": tones.dev}
    setup.write("setups/tiny.py", TINY.format(model=MODEL, **{name: str(file) for name, file in files.items()}))
    (setup.path / "work").mkdir()  # or it asks
    manager = setup.start("manager", "-r", "setups/tiny.py", program=rwth_sis)
    for job in ("recognition/Recog", "scoring/Score"):  # each step gets its own time-out
        manager.wait_for(f"Submit to queue: work/jobs/{job}")
    text = manager.finish()
    assert (setup.path / "output/words").exists(), text
    words = [word for line in tones.dev.read_text().splitlines() for word in json.loads(line).get("text", "").split()]
    assert int(setup.read("output/words")) == len(words)
    assert json.loads(setup.sis("status", "--json", "setups/tiny.py"))["counts"] == {"finished": 3}


def test_a_users_jobs_with_their_tasks_run_there(setup, rwth_sis):
    write_guide(setup)
    (setup.path / "work").mkdir()
    text = setup.sis("manager", "-r", "config.py", program=rwth_sis)
    assert (setup.path / "output/count").exists(), text
    assert setup.read("output/count") == "2" and json.loads(setup.read("output/norms")) == {"weight": 5}
    assert json.loads(setup.sis("status", "--json", "config.py"))["counts"] == {"finished": 4}
