"""Which jobs get GPUS, with today's settings.py and with a copy that 0.1.0 made."""

import json
import tarfile

import pytest

import jobs
from tests.support import ROOT
from tests.test_sisyphus.harness import Setup

GRAPH = """
import json
import jobs
from runtime.specs import Blstm, Ctc, Greedy, Vocabulary
from sisyphus import gs, tk

class Mine(jobs.Recog, kind="test-mine/1"):
    pass

corpus = tk.Path("/corpus.jsonl")
start = jobs.InitModel(Ctc(encoder=Blstm(layers=1, dim=8)), Vocabulary(file="/vocab.txt", unit="word"))
model = start.out_model
made = [start, jobs.Recog(model, corpus, Greedy()), Mine(model, corpus, Greedy()), jobs.Forward(model, corpus)]
answer = {type(job).__name__: job.rqmt.get("gpu") for job in made}
answer["kept"] = sorted(gs.DEFAULT_ENVIRONMENT_KEEP & {"https_proxy", "HF_HOME", "MEROPE_FILE_CACHE_DIR", "OTHER"})
open("answer.json", "w").write(json.dumps(answer))
"""


def settings_of_0_1_0():
    with tarfile.open(ROOT / "tests/test_releases/setup-0.1.0.tar.xz") as archive:
        [member] = [member for member in archive if member.name.removeprefix("./") == "settings.py"]
        return archive.extractfile(member).read().decode()


def test_the_jobs_that_run_a_model_are_those_that_0_1_0_listed():
    old = {"DEFAULT_ENVIRONMENT_KEEP": set()}
    exec(settings_of_0_1_0(), old)
    assert all(getattr(jobs, name).runs_model for name in old["RESOURCES"]) and len(old["RESOURCES"]) == 11


@pytest.mark.parametrize("settings", [settings_of_0_1_0, (ROOT / "settings.py").read_text], ids=["0.1.0", "present"])
def test_a_job_that_runs_a_model_gets_gpus_unless_resources_say_otherwise(tmp_path, settings):
    setup = Setup(tmp_path / "setup")
    setup.write("settings.py", settings() + '\nRESOURCES["Forward"] = {"gpu": 0}\n')
    setup.write("config.py", GRAPH)
    setup.environment |= {"SIS_GPUS": "2", "https_proxy": "unused", "HF_HOME": "unused", "OTHER": "unused"}
    setup.sis("status", "config.py")
    kept = ["HF_HOME", "MEROPE_FILE_CACHE_DIR", "https_proxy"]
    expected = {"InitModel": None, "Recog": 2, "Mine": 2, "Forward": 0, "kept": kept}
    assert json.loads(setup.read("answer.json")) == expected
