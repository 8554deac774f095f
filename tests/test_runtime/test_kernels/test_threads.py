import multiprocessing
import threading

import pytest
import torch

from runtime.kernels import ctc_loss, threads
from runtime.kernels.threads import for_each_sequence
from tests.test_runtime.test_kernels.support import loss_and_gradient


@pytest.fixture(params=["openmp", "python"], autouse=True)
def three_threads(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(threads, "_openmp_parallel", lambda: None)
    torch.set_num_threads(3)


def meet():
    """Returns only if three threads work at once."""
    barrier, seen = threading.Barrier(3), []

    def work(sequence):
        barrier.wait(60)
        seen.append((sequence, threading.get_ident()))

    for_each_sequence(work, torch.arange(6))
    assert sorted(sequence for sequence, _ in seen) == list(range(6))
    assert len({thread for _, thread in seen}) == 3


def test_as_many_threads_work_as_torch_has():
    meet()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_threads_too():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_an_error_reaches_the_caller(error):
    def work(sequence):
        if sequence == 2:
            raise error

    with pytest.raises(error):
        for_each_sequence(work, torch.arange(6))


def test_results_do_not_depend_on_the_thread_count():
    arguments = torch.randn(7, 60, 9), torch.randint(1, 9, (7, 12)), torch.randint(30, 61, (7,)), [12] * 7
    threaded = loss_and_gradient(ctc_loss, *arguments)
    torch.set_num_threads(1)
    torch.testing.assert_close(loss_and_gradient(ctc_loss, *arguments), threaded, atol=0, rtol=0)
