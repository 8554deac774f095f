import argparse
import functools
import gc
import itertools
import os
import signal
import subprocess
import sys
import weakref

import numpy as np
import psutil
import pytest

from runtime.data.read_ahead import read_ahead
from runtime.errors import DataError, MeropeError
from runtime.formats.hdf import HdfFile, write_hdf
from tests.support import ROOT
from tests.test_sisyphus.harness import TIMEOUT, is_alive, wait_until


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


LEFT_OPEN = """
import os, signal, sys, threading
from runtime.data.read_ahead import read_ahead

signal.signal(signal.SIGTERM, lambda *_: None)
results = read_ahead([os.getpid, os.getpid, *[threading.Event().wait] * 2], 2, int)
print(next(results), next(results), flush=True)
if sys.argv[1] == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(("end", "status"), [("killed", -signal.SIGKILL), ("exits", 0)])
def test_processes_that_are_stuck_end_with_their_parent(tmp_path, end, status):
    with open(tmp_path / "pids", "w") as file:
        parent = subprocess.run([sys.executable, "-c", LEFT_OPEN, end], cwd=ROOT, stdout=file, timeout=TIMEOUT)
    assert parent.returncode == status
    first, second = map(int, (tmp_path / "pids").read_text().split())
    wait_until(lambda: not is_alive(first) and not is_alive(second))


def test_the_parents_garbage_is_left_to_the_parent():
    gc.disable()
    try:
        garbage = argparse.Namespace()
        garbage.itself, reference = garbage, weakref.ref(garbage)
        del garbage
        assert list(read_ahead([gc.collect, lambda: reference() is not None], 1, same))[1]
    finally:
        gc.enable()


def test_processes_and_their_parent_read_one_open_hdf_file_at_once(tmp_path):
    arrays = [np.full((50 + number, 8), number, np.float32) for number in range(200)]
    write_hdf(tmp_path / "a.hdf", ((str(number), {"data": array}) for number, array in enumerate(arrays)))
    with HdfFile(tmp_path / "a.hdf") as file:
        results = read_ahead((functools.partial(file.__getitem__, number) for number in range(200)), 3, same)
        for number, (result, array) in enumerate(zip(results, arrays, strict=True)):
            assert np.array_equal(result["data"], array)
            assert np.array_equal(file[-1 - number]["data"], arrays[-1 - number])
