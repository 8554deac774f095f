"""Jobs that ask for a GPU which torch cannot use."""

import re
import sys

import pytest

import jobs
from jobs import _gpu
from runtime.specs import Blstm, Ctc, Vocabulary
from sisyphus import gs, tk
from tests.support import ROOT
from tests.unusable_gpu import FAULTS


@pytest.fixture
def job(tmp_path, monkeypatch):
    """On a machine with a V100."""
    python = tmp_path / "python"
    imitation = f"import sys; sys.path.append('{ROOT}'); from tests.unusable_gpu import imitate; imitate('V100')"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{imitation}; $2"\n')
    python.chmod(0o755)
    monkeypatch.setattr(gs, "RUNTIME_PYTHON", str(python), raising=False)
    monkeypatch.setattr("jobs._launcher._finds_our_runtime", lambda: False)
    monkeypatch.setattr(_gpu, "_DEVICE_FILES", "/dev/null")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    _gpu.warn_if_unusable.cache_clear()
    start = jobs.InitModel(Ctc(encoder=Blstm(layers=1, dim=8)), Vocabulary(file="/vocab.txt", unit="word"))
    job = jobs.Forward(start.out_model, tk.Path(str(tmp_path / "corpus.jsonl")))
    job.rqmt["gpu"] = 1
    return job


def device_of(job):
    return job._site_keys(job.config())["device"]


def test_a_local_job_may_take_the_cpu_and_the_manager_warns_once(job, caplog):
    job.update()
    job.update()
    (message,) = caplog.messages
    assert re.search(f"jobs run on the CPU, because .*{FAULTS['V100']}", message)
    assert device_of(job) == "auto"


def test_a_cluster_job_insists(job, monkeypatch, caplog):
    monkeypatch.setattr(gs, "SLURM", True)
    job.update()
    assert device_of(job) == "gpu" and not caplog.messages


def test_a_job_that_asks_for_no_gpu_takes_only_one_that_it_is_handed(job, monkeypatch):
    job.rqmt["gpu"] = 0
    assert device_of(job) == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # as after --gres in sbatch_args
    assert device_of(job) == "auto"


def test_a_local_job_insists_where_there_is_no_gpu_at_all(job, monkeypatch):
    monkeypatch.setattr(_gpu, "_DEVICE_FILES", "/dev/no-such-gpu")
    assert device_of(job) == "gpu"
