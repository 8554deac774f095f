import functools
import itertools
import os
import signal

import numpy as np
import psutil
import pytest

from runtime.data.read_ahead import read_ahead
from runtime.errors import DataError, MeropeError
from tests.test_sisyphus.harness import is_alive, wait_until


def same(result):
    return result


def noise(seed):
    rng = np.random.default_rng(seed)
    return rng.random(rng.choice([0, 1, 1000, 500_000]))


@pytest.mark.parametrize(("processes", "count"), [(0, 5), (1, 0), (1, 20), (3, 2), (3, 20)])
def test_results_come_whole_and_in_order(processes, count):
    results = list(read_ahead((functools.partial(noise, seed) for seed in range(count)), processes, same))
    assert len(results) == count
    assert all(np.array_equal(result, noise(seed)) and result.flags.writeable for seed, result in enumerate(results))


@pytest.mark.parametrize(
    ("raised", "expected", "message"),
    [(DataError("bad file"), DataError, "^bad file$"), (KeyError("slip"), RuntimeError, "(?s)Traceback.*slip")],
)
def test_an_error_arrives_after_the_results_before_it(raised, expected, message):
    def fail():
        raise raised

    results = read_ahead([lambda: 1, fail, lambda: 3], 2, same)
    assert next(results) == 1
    with pytest.raises(expected, match=message):
        next(results)


@pytest.mark.parametrize("size", [0, 1_000_000], ids=["between results", "within a result"])
def test_a_killed_process_is_an_error_not_an_end(size):
    results = read_ahead(itertools.repeat(lambda: (os.getpid(), np.zeros(size))), 1, same)
    os.kill(next(results)[0], signal.SIGKILL)
    with pytest.raises(MeropeError, match="loader process has died"):
        list(results)


def test_closing_ends_the_processes():
    results = read_ahead(itertools.repeat(os.getpid), 2, same)
    pids = {next(results), next(results)}
    results.close()
    assert len(pids) == 2 and not any(map(psutil.pid_exists, pids))


def test_the_processes_end_with_a_killed_parent(tmp_path):
    if not (parent := os.fork()):
        try:
            results = read_ahead(itertools.repeat(os.getpid), 2, same)
            (tmp_path / "pids").write_text(f"{next(results)} {next(results)}")
        finally:
            os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(parent, 0)
    wait_until(lambda: not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
