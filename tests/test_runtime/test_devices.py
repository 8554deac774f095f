import pytest
import torch

from runtime.devices import choose_device
from runtime.errors import MeropeError


def test_auto_takes_a_gpu_if_there_is_one():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize(("name", "message"), [("cuda:99", "GPU 99 was asked for, but .*CPU"), ("gpus", "no device")])
def test_a_device_that_is_not_there_is_an_error(name, message):
    with pytest.raises(MeropeError, match=message):
        choose_device(name)
