"""The imitation notices what a card would."""

import numpy as np
import pytest
import torch

from tests.second_device import SecondDevice
from tests.test_runtime.test_gpu.support import run

FAULTS = {
    "mixed": lambda x, layer: x + torch.ones(3),
    "module": lambda x, layer: layer(torch.ones(3)),
    "numpy": lambda x, layer: x.numpy(),
    "asarray": lambda x, layer: np.asarray(x),
    "generator": lambda x, layer: torch.rand(2, device="cuda", generator=torch.Generator()),
    "index": lambda x, layer: torch.ones(3)[x.long()],
    "cat": lambda x, layer: torch.cat([x, torch.ones(1)]),
    "gradient": lambda x, layer: layer.weight.grad + torch.ones(3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_raises(fault):
    with SecondDevice():
        x, layer = torch.ones(3, device="cuda"), torch.nn.Linear(3, 2).to("cuda")
        layer(x).sum().backward()
        assert x[1:].is_cuda and layer.weight.grad.is_cuda and x.cpu().is_cpu and (x * torch.tensor(2)).is_cuda
        with pytest.raises((RuntimeError, TypeError), match="device|cpu"):
            FAULTS[fault](x, layer)


def test_a_copy_to_the_host_arrives_with_the_next_wait():
    with SecondDevice() as gpu:
        copy = torch.ones(2, device="cuda").to("cpu", non_blocking=True)
        assert copy.tolist() == [0, 0]
        torch.cuda.current_stream().synchronize()
        assert copy.tolist() == [1, 1] and gpu.counts.syncs.total() == 1


def test_a_planted_fault_is_found(world, tmp_path, monkeypatch):
    def valid_mask(lengths, size):
        return torch.arange(size) < lengths[:, None]

    monkeypatch.setattr("runtime.models.decoders.transformer.valid_mask", valid_mask)
    with pytest.raises(RuntimeError, match="same device"):
        run(world.config("attention", tmp_path))
