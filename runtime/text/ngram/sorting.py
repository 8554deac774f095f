"""Sorting by word, in linear time."""

import numpy as np

from runtime.jit import jit


def sort_by_key(keys: np.ndarray, num_keys: int) -> np.ndarray:
    """A stable `argsort` of int32 `keys` below `num_keys`, as int32."""
    rows = np.empty(len(keys), np.int32)
    _counting_sort(keys, np.zeros(num_keys + 1, np.int32), rows)
    return rows


@jit(_nrt=False)
def _counting_sort(keys: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    for key in keys:
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for row, key in enumerate(keys):
        rows[starts[key]] = row
        starts[key] += 1
