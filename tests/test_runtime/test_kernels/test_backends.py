import os
import subprocess
import sys
import types

import pytest
import torch

from runtime.errors import MeropeError
from runtime.kernels import backend_for, backends, ctc_loss, self_check
from runtime.kernels.ctc import reference
from tests.support import ROOT

CPU = torch.device("cpu")


@pytest.fixture
def gpu_kernel(monkeypatch):
    """Stands in for the Triton module of CTC, on a GPU whose tensors live on the CPU."""
    module, compare = types.SimpleNamespace(loss=reference.loss), self_check.compare
    monkeypatch.setitem(sys.modules, "runtime.kernels.ctc.gpu", module)
    monkeypatch.setattr(self_check, "compare", lambda *arguments: compare(*arguments[:-1], CPU))
    backends._triton_works.cache_clear()
    yield module
    backends._triton_works.cache_clear()


def test_each_device_has_its_backend():
    assert backend_for("ctc", "cpu") == "numba"
    assert backend_for("ctc", "mps") == "reference"


def test_the_environment_can_ask_for_the_reference(monkeypatch):
    monkeypatch.setenv("MEROPE_KERNELS", "reference")
    assert backend_for("rnnt", "cpu") == "reference"
    monkeypatch.setenv("MEROPE_KERNELS", "fast")
    with pytest.raises(MeropeError, match="MEROPE_KERNELS is 'fast'"):
        backend_for("rnnt", "cpu")


def test_an_unknown_operation_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'full_sum'"):
        backend_for("fullsum", "cpu")


def test_float64_stays_float64():
    logits = torch.randn(1, 3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: ctc_loss(x, torch.tensor([[1]]), [3], [1]), logits)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_a_sound_kernel_is_used_and_its_check_leaves_no_trace(gpu_kernel):
    seed = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert backend_for("ctc", "cuda:0") == "triton"
    assert torch.equal(torch.get_rng_state(), seed)


@pytest.mark.parametrize("fault", ["crash", "wrong loss", "wrong gradient", "no Triton"])
def test_a_faulty_kernel_gives_way_to_the_reference_with_one_warning(gpu_kernel, monkeypatch, fault):
    def loss(scores, *rest):
        if fault == "crash":
            raise RuntimeError("no kernel image")
        if fault == "wrong gradient":
            return reference.loss(2 * scores - scores.detach(), *rest)
        return reference.loss(scores, *rest) + 0.01

    gpu_kernel.loss = loss
    if fault == "no Triton":
        monkeypatch.setitem(sys.modules, "runtime.kernels.ctc.gpu", None)
    with pytest.warns(RuntimeWarning, match="ctc failed its self-check on cuda:0") as warnings:
        assert [backend_for("ctc", "cuda:0") for _ in range(2)] == ["reference"] * 2
    assert [each.category for each in warnings].count(RuntimeWarning) == 1


@pytest.mark.parametrize("operation", [name for name in backends.PACKAGES if name != "edit_distance"])
def test_the_numba_kernels_pass_the_self_check(operation):
    self_check.compare(operation, backends._module(operation, "numba"), backends._module(operation, "reference"), CPU)


def test_the_kernels_and_their_tests_need_none_of_our_other_dependencies():
    script = """
import sys
for name in "h5py hypothesis IPython matplotlib psutil rapidfuzz rich sentencepiece soundfile soxr triton".split():
    sys.modules[name] = None
import pytest
sys.exit(pytest.main(["tests/test_runtime/test_kernels", "-k", "test_sequences_of_no_width and not gpu"]))
"""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
