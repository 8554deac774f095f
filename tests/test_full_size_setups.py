"""The AN4, LibriSpeech and TIMIT setups, end to end with tiny models on miniature corpora."""

import json
import os
import subprocess
import sys

from runtime.formats.search_output import read_best
from tests.miniatures import write_an4, write_librispeech, write_timit
from tests.support import ROOT

PREAMBLE = """
from jobs import Train
from runtime.specs import *
from tests.one_process import jobs_of_setup, run_jobs

def small(training):
    return training.replace(epochs=4, partition_epoch=1, world_size=1, precision="float32")

def without_loaders(jobs):
    for job in jobs:
        if isinstance(job, Train):
            job.set_options(num_workers=0)
    return jobs
"""
AN4 = """
from runtime.corpus.catalog import an4
from setups import an4 as setup
an4.checksum = lambda top: an4.CONTENT_SHA256
for name, value in list(vars(setup).items()):
    if isinstance(value, Ctc):
        setattr(setup, name, value.replace(encoder=value.encoder.replace(layers=1, dim=8)))
    elif isinstance(value, Training):
        setattr(setup, name, small(value))
"""
LIBRISPEECH = """
from setups import librispeech as setup
from tests.tiny import ZIPFORMER
encoder = ZIPFORMER.replace(output_downsampling=4)
setup.MODELS = {name: model.replace(encoder=encoder) for name, model in setup.MODELS.items()}
setup.MODELS["transducer"] = setup.MODELS["transducer"].replace(predictor=StatelessDecoder(dim=8), joint_dim=8)
setup.LM = setup.LM.replace(decoder=TransformerDecoder(layers=1, dim=16, heads=2))
setup.TRAINING, setup.LM_TRAINING = small(setup.TRAINING), small(setup.LM_TRAINING)
setup.EACH_RANK = {}
"""
MINI_LIBRISPEECH = """
from runtime.corpus.catalog import cmudict
from setups import mini_librispeech as setup
cmudict._is_intact = lambda file: True
setup.MODEL = setup.MODEL.replace(encoder=ConvNext(layers=1, dim=8))
setup.TRAINING = small(setup.TRAINING)
"""
LEXICON = "the DH AH0\ncat K AE1 T\nsat S AE1 T\nit's IH1 T S\na AH0\nthat DH AE1 T\nis IH1 Z\nsea S IY1\nha HH AA1"
TIMIT = """
from setups import timit as setup
setup.MODEL = setup.MODEL.replace(encoder=Blstm(layers=1, dim=16), predictor=LstmDecoder(layers=1, dim=8), joint_dim=8)
setup.TRAINING = small(setup.TRAINING)
"""


def run_python(folder, code, **settings):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    environment |= {f"SIS_{name}": str(value) for name, value in settings.items()}
    subprocess.run([sys.executable, "-c", PREAMBLE + code], cwd=folder, env=environment, check=True, timeout=900)


def run_setup(folder, shrinking, **settings):
    """The folder of the report, and its rows."""
    run_python(folder, shrinking + "setup.py()\nrun_jobs(without_loaders(jobs_of_setup()))", **settings)
    [results] = folder.glob("work/jobs/reports/*/output/report/results.json")
    return results.parent, json.loads(results.read_text())["rows"]


def test_an4(tmp_path):
    report, rows = run_setup(tmp_path, AN4, AN4_PATH=write_an4(tmp_path))
    assert [(row["system"], row["test_set"], row["words"]) for row in rows] == [
        (system, "test", 6) for system in ("one model", "two models")
    ]
    assert read_best(report / rows[0]["references"])["an2-fcaw-b"] == "enter a ten"


def test_librispeech(tmp_path):
    report, rows = run_setup(tmp_path, LIBRISPEECH, LIBRISPEECH_PATH=write_librispeech(tmp_path))
    assert [(row["system"], row["test_set"], row["words"]) for row in rows] == [
        (system, test_set, 10)
        for system in ("ctc", "ctc + LM", "transducer", "transducer + LM")
        for test_set in ("dev-clean", "dev-other", "test-clean", "test-other")
    ]
    assert read_best(report / rows[-1]["references"])["107-7-0001"] == "IT'S A HAT"
    assert "librispeech/lm" in (report / "report.html").read_text()
    assert "<audio" in (report / "report.html").read_text()


def test_mini_librispeech(tmp_path):
    top = write_librispeech(tmp_path)
    (top / "test-clean/106").rename(top / "dev-clean/106")  # a second speaker
    (tmp_path / "cmudict.dict").write_text(LEXICON)  # It lacks "hat".
    report, rows = run_setup(tmp_path, MINI_LIBRISPEECH, LIBRISPEECH_PATH=top, CMUDICT_PATH=tmp_path / "cmudict.dict")
    assert [(row["system"], row["test_set"]) for row in rows] == [("lexicon + trigram", "test")]
    assert read_best(report / rows[0]["references"]) == {"106-7-0000": "THE CAT SAT"}


def test_timit(tmp_path):
    report, rows = run_setup(tmp_path, TIMIT, TIMIT_PATH=write_timit(tmp_path))
    assert [(row["test_set"], row["words"]) for row in rows] == [("dev", 60), ("core-test", 60)]  # 61 less the q
    references = read_best(report / rows[1]["references"])
    assert not any(row["tuned_under_other_normalization"] for row in rows)
    assert "<audio" not in (report / "report.html").read_text()
    assert {tag.split("_")[0] for tag in references} == {"felc0"}
    assert len(set(" ".join(references.values()).split())) == 39


def test_each_training_of_librispeech_asks_for_four_gpus(tmp_path):
    run_python(
        tmp_path,
        "from setups.librispeech import py\npy()\n"
        "assert [job._sis_tasks()[0].rqmt()['gpu'] for job in jobs_of_setup() if isinstance(job, Train)] == [4, 4, 4]",
    )
