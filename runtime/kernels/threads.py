"""Spreads the sequences of a batch over as many threads as torch uses."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch


def for_each_sequence(work: Callable[[int], None], lengths: torch.Tensor) -> None:
    """Call `work(b)` once for each sequence, longest first so that the threads end together."""
    waiting = iter(lengths.argsort(descending=True).tolist())

    def drain() -> None:
        for sequence in waiting:
            work(sequence)

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(torch.get_num_threads(), len(lengths)) - 1)]
    drain()
    for helper in helpers:
        helper.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kernel")
