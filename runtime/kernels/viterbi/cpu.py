"""Viterbi in numba."""

import numpy as np
import torch
from torch import Tensor

from runtime.jit import jit
from runtime.kernels.automata.cpu import Automaton, unbatched
from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.bridge import as_array
from runtime.kernels.threads import for_each_sequence


def best_paths(scores: Tensor, trellis: Trellis, frames: Tensor) -> tuple[Tensor, Tensor]:
    values, automata, frame_counts = as_array(scores), unbatched(trellis), frames.tolist()
    totals, paths = np.empty(len(scores)), np.full(scores.shape[:2], -1)

    def work(b: int) -> None:
        totals[b] = _best_path(values[b, : frame_counts[b]], automata[b], paths[b])

    for_each_sequence(work, frames)
    return torch.from_numpy(totals), torch.from_numpy(paths)


@jit
def _best_path(scores: np.ndarray, automaton: Automaton, path: np.ndarray) -> float:
    sources, targets, columns, weights, start, end, states = automaton
    best, advanced = np.full(states, -np.inf), np.empty(states)
    best[start] = 0
    last_edges = np.empty((len(scores), states), np.uint32)  # set wherever a state's score is above -inf
    for t in range(len(scores)):
        advanced[:] = -np.inf
        for e in range(len(weights)):
            arriving = best[sources[e]] + weights[e] + scores[t, columns[e]]
            if arriving > advanced[targets[e]]:
                advanced[targets[e]], last_edges[t, targets[e]] = arriving, e
        best, advanced = advanced, best
    if best[end] > -np.inf:
        state = end
        for t in range(len(scores) - 1, -1, -1):
            path[t] = last_edges[t, state]
            state = sources[path[t]]
    return best[end]
