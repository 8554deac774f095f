import re

import pytest
import torch

from runtime.devices import choose_device
from runtime.errors import MeropeError
from tests.unusable_gpu import FAULTS, imitate


def test_auto_takes_a_gpu_if_there_is_one():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize(("name", "message"), [("cuda:99", "GPU 99 was asked for, but .*CPU"), ("gpus", "no device")])
def test_a_device_that_is_not_there_is_an_error(name, message):
    with pytest.raises(MeropeError, match=message):
        choose_device(name)


@pytest.mark.parametrize(("fault", "message"), FAULTS.items())
def test_an_unusable_gpu_gets_one_message(monkeypatch, caplog, recwarn, fault, message):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    imitate(fault, monkeypatch.setattr)
    assert choose_device("auto").type == "cpu"
    (logged,) = caplog.messages
    assert re.search(message, logged)
    with pytest.raises(MeropeError, match=message):
        choose_device("gpu")
    assert not recwarn


def test_neither_a_full_gpu_nor_one_rank_goes_to_the_cpu(monkeypatch):
    imitate("V100", monkeypatch.setattr, error="CUDA error: out of memory")
    with pytest.raises(RuntimeError, match="out of memory"):
        choose_device("auto")
    imitate("V100", monkeypatch.setattr)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(MeropeError, match="no kernels"):
        choose_device("auto")
