"""A trellis for the numba kernels."""

from typing import NamedTuple

import numpy as np

from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.bridge import as_array


class Automaton(NamedTuple):
    """One sequence's. The indices are unsigned, which spares numba a test for negative ones at every use."""

    sources: np.ndarray
    targets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    start: int
    end: int
    states: int


def unbatched(trellis: Trellis) -> list[Automaton]:
    indices = (trellis.sources, trellis.targets, trellis.columns)
    sources, targets, columns = (as_array(tensor).astype(np.uint32) for tensor in indices)
    weights = as_array(trellis.weights)
    starts, ends, states = trellis.starts.tolist(), trellis.ends.tolist(), trellis.state_counts.tolist()
    return [
        Automaton(sources[b, :n], targets[b, :n], columns[b, :n], weights[b, :n], starts[b], ends[b], states[b])
        for b, n in enumerate(trellis.edge_counts.tolist())
    ]
