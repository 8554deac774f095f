"""Baum-Welch in numba. Every loop runs over all edges or all states, so that exp and log are vectorised.

As in CTC, the forward pass notes the share that each edge brings to its target, and the posterior flows back along
them. They are kept as fourth roots: a float32 then spans 340 nats instead of 85, so that `fast_baum_welch` has finite
values down to posteriors of about 1e-147.
"""

import numpy as np
import torch
from numpy import float32, float64
from torch import Tensor

from runtime.jit import jit
from runtime.kernels.automata.cpu import Automaton, unbatched
from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.bridge import as_array, new_array
from runtime.kernels.full_sum import Sums
from runtime.kernels.threads import for_each_sequence
from runtime.kernels.vector_math import exp_above, inline, log

_LOWEST = np.finfo(float64).min  # unlike -inf, it can be subtracted from -inf
_LOG_SMALLEST = -340.0  # the product of two such numbers is not yet denormal
_SMALLEST = np.exp(_LOG_SMALLEST)


def forward_backward(scores: Tensor, trellis: Trellis, frames: Tensor, count_edges: bool) -> Sums:
    values, automata, frame_counts = as_array(scores), unbatched(trellis), frames.tolist()
    log_likelihoods, log_posteriors = np.empty(len(scores)), new_array(scores.shape)
    edge_counts = np.zeros(trellis.weights.shape)

    def work(b: int) -> None:
        automaton, length = automata[b], frame_counts[b]
        roots, sums = np.empty((length, len(automaton.weights)), float32), np.empty((length, automaton.states))
        log_likelihoods[b] = _forward(values[b, :length], automaton, roots, sums)
        if np.isfinite(log_likelihoods[b]):
            _backward(automaton, roots, sums, log_posteriors[b], edge_counts[b], count_edges)
            log_posteriors[b, length:] = -np.inf
        else:
            log_posteriors[b] = -np.inf

    for_each_sequence(work, frames)
    return Sums(*map(torch.from_numpy, (log_likelihoods, log_posteriors, edge_counts.astype(float32))))


@jit
def _forward(scores: np.ndarray, automaton: Automaton, roots: np.ndarray, sums: np.ndarray) -> float:
    """The log-likelihood. In frame t, edge e brings the share `roots[t, e] ** 4 / sums[t, target]` to its target."""
    sources, targets, columns, weights, start, end, states = automaton
    forward, largest, arriving = np.full(states, -np.inf), np.empty(states), np.empty(len(weights))
    forward[start] = 0
    for t in range(len(scores)):
        for s in range(states):
            largest[s], sums[t, s] = _LOWEST, 0
        for e in range(len(weights)):
            score, target = forward[sources[e]] + weights[e] + scores[t, columns[e]], targets[e]
            arriving[e], largest[target] = score, max(largest[target], score)
        for e in range(len(weights)):
            roots[t, e] = arriving[e] - largest[targets[e]]
        for e in range(len(weights)):
            roots[t, e] = exp_above(roots[t, e] * float32(0.25), float32(_LOG_SMALLEST / 4))
        for e in range(len(weights)):
            sums[t, targets[e]] += _fourth_power(roots[t, e])
        for s in range(states):
            forward[s] = largest[s] + log(sums[t, s])
    return forward[end]


@jit
def _backward(
    automaton: Automaton,
    roots: np.ndarray,
    sums: np.ndarray,
    log_posteriors: np.ndarray,
    edge_counts: np.ndarray,
    count_edges: bool,
) -> None:
    sources, targets, columns, _, _, end, states = automaton
    occupancy, per_share, posteriors = np.zeros(states), np.empty(states), np.zeros(log_posteriors.shape[1])
    occupancy[end] = 1
    for t in range(len(roots) - 1, -1, -1):
        for s in range(states):
            per_share[s] = occupancy[s] / sums[t, s] if occupancy[s] > _SMALLEST else 0
            occupancy[s] = 0
        for e in range(len(sources)):
            flow = per_share[targets[e]] * _fourth_power(roots[t, e])
            occupancy[sources[e]] += flow
            posteriors[columns[e]] += flow
            if count_edges:
                edge_counts[e] += flow
        for k in range(len(posteriors)):
            log_posteriors[t, k], posteriors[k] = log(posteriors[k]), 0


@inline
def _fourth_power(root: float32) -> float64:
    square = float64(root) * root
    return square * square
