"""What a process and a job arrange for a GPU."""

import os
import socket

import pytest
import torch

from jobs import InitModel, Recog, Train, _gpu
from runtime.devices import choose_device
from runtime.precision import computing_in
from runtime.specs import AdamW, Constant, Greedy, Training
from tests.second_device import GPU, SecondDevice
from tests.tiny import MODEL


def test_each_gpu_of_each_machine_compiles_into_its_own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    with SecondDevice():
        for _ in range(2):
            choose_device("gpu")
        assert os.environ["TRITON_CACHE_DIR"] == str(tmp_path / f"{socket.gethostname()}-gpu0")
        assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("device, expected", [(GPU, "high"), (torch.device("cpu"), "highest")])
def test_tf32_holds_on_a_gpu_and_only_within_its_block(device, expected):
    with computing_in("tf32", device):
        assert torch.get_float32_matmul_precision() == expected
    assert torch.get_float32_matmul_precision() == "highest"


@pytest.mark.parametrize(
    "rqmt, options, expected",
    [
        ({"gpu": 1, "cpu": 6}, {}, [5, 5]),
        ({"gpu": 1, "cpu": 1}, {}, [1, 0]),
        ({"gpu": 0, "cpu": 6}, {}, [1, 0]),
        ({"gpu": 1, "cpu": 6}, {"num_workers": 1}, [1, 1]),
    ],
)
def test_loader_processes_follow_the_cores_beside_a_gpu(tones, monkeypatch, rqmt, options, expected):
    monkeypatch.setattr(_gpu, "device", lambda: "gpu")
    model = InitModel(MODEL, tones.vocabulary).out_model
    training = Training(epochs=77, optimizer=AdamW(), schedule=Constant(rate=1e-3), batch_seconds=3)
    loaders = []
    for job in Train(model, tones.train, tones.dev, training), Recog(model, tones.dev, Greedy()):
        monkeypatch.setattr(job, "rqmt", rqmt)
        monkeypatch.setattr(job, "options", options)
        loaders.append(job.config().replace(**job._site_keys(job.config()), **options).num_workers)
    assert loaders == expected
