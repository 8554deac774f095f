"""Tests here need nothing but pytest, torch, NumPy, numba and Triton, so that they run on any machine with a GPU."""

import pytest
import torch

from runtime.kernels import backend_for
from runtime.kernels.backends import PACKAGES
from tests.test_runtime.test_kernels.support import INTERPRETED

BACKENDS = ["interpreter"] if INTERPRETED else ["reference", "cpu"] + ["gpu"] * torch.cuda.is_available()


@pytest.fixture(autouse=True)
def one_thread_and_a_seed():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=BACKENDS)
def device(request, monkeypatch):
    """Runs a test on each backend. test_triton.py starts the tests that take this again, in Triton's interpreter."""
    return _select(request.param, monkeypatch)


@pytest.fixture(params=[backend for backend in BACKENDS if backend in ("cpu", "gpu")])
def fast_device(request, monkeypatch):
    """For inputs on which the reference and the interpreter would take too long."""
    return _select(request.param, monkeypatch)


def _select(backend, monkeypatch):
    monkeypatch.setenv("MEROPE_KERNELS", {"reference": "reference", "interpreter": "triton"}.get(backend, ""))
    if backend != "gpu":
        return torch.device("cpu")
    assert {backend_for(operation, "cuda") for operation in PACKAGES} == {"triton"}, "a self-check failed"
    return torch.device("cuda")
