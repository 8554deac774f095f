"""Spreads the sequences of a batch over torch's own threads.

After each of its operations, torch's OpenMP threads spin for milliseconds while they wait for the next. A second pool,
numba's or Python's, would compete with them for the cores. So the work is handed to those very threads. Where torch has
no GNU-compatible OpenMP, Python threads serve instead. Either way the kernels release the GIL.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_IMPORTING_PROCESS = os.getpid()


def for_each_sequence(work: Callable[[int], None], lengths: torch.Tensor) -> None:
    """Call `work(b)` once for each sequence, longest first so that the threads end together."""
    waiting = iter(lengths.argsort(descending=True).tolist())
    errors: list[BaseException] = []

    def drain(_: object = None) -> None:
        try:
            for sequence in waiting:
                if not errors:
                    work(sequence)
        except BaseException as error:  # even Ctrl-C: nothing can be raised through OpenMP
            errors.append(error)

    threads = torch.get_num_threads()
    if threads == 1 or len(lengths) <= 1:
        drain()
    elif (parallel := _openmp_parallel()) and os.getpid() == _IMPORTING_PROCESS:  # OpenMP would hang after a fork
        parallel(_Task(drain), None, threads, 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            pool.map(drain, range(threads))
    if errors:
        raise errors[0]


@functools.cache
def _openmp_parallel() -> Callable[..., object] | None:
    """What `#pragma omp parallel` compiles to, from the library that torch is linked with."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
