"""The transducer recursion in numba. As in CTC, the posterior flows back along shares noted on the way forward."""

import numpy as np
import torch
from numpy import float32
from torch import Tensor

from runtime.jit import jit
from runtime.kernels.bridge import as_array, differentiable_loss, new_array
from runtime.kernels.threads import for_each_sequence
from runtime.kernels.vector_math import flushed, log_add


def loss(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> Tensor:
    log_likelihoods, posteriors = forward_backward(scores, frames, label_counts, monotonic)
    return differentiable_loss(log_likelihoods, (scores, posteriors))


def forward_backward(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> tuple[Tensor, Tensor]:
    values, frame_counts, labels = as_array(scores), frames.tolist(), label_counts.tolist()
    delay = 0 if monotonic else 1  # steps by which each label holds back the frames
    log_likelihoods, posteriors = np.empty(len(scores)), new_array(scores.shape)

    def work(b: int) -> None:
        label_shares = np.empty((frame_counts[b] + delay * labels[b], labels[b] + 1), float32)
        log_likelihoods[b] = _forward(values[b, : frame_counts[b]], delay, label_shares)
        posteriors[b] = 0
        if np.isfinite(log_likelihoods[b]):
            _backward(label_shares, delay, posteriors[b, : frame_counts[b]])

    for_each_sequence(work, frames)
    return torch.from_numpy(log_likelihoods), torch.from_numpy(posteriors)


@jit
def _forward(scores: np.ndarray, delay: int, label_shares: np.ndarray) -> float:
    """The log-likelihood. `label_shares` [steps, U + 1] gets the part of the paths that reach u by a label."""
    steps, positions = label_shares.shape
    forward = np.full(positions, -np.inf)
    forward[0] = 0
    by_blank, by_label = np.empty(positions), np.full(positions + 1, -np.inf)
    for n in range(steps):
        for u in range(positions):
            t = n - delay * u
            real = 0 <= t < len(scores)
            by_blank[u] = forward[u] + scores[t, u, 0] if real else -np.inf
            by_label[u + 1] = forward[u] + scores[t, u, 1] if real else -np.inf
        for u in range(positions):
            forward[u], label_shares[n, u] = log_add(by_blank[u], by_label[u])
    return forward[-1]


@jit
def _backward(label_shares: np.ndarray, delay: int, posteriors: np.ndarray) -> None:
    """Fills `posteriors` [T, U + 1, 2]."""
    steps, positions = label_shares.shape
    occupancy = np.zeros(positions, float32)
    occupancy[-1] = 1
    for n in range(steps - 1, -1, -1):
        for u in range(positions):
            by_blank = flushed(occupancy[u] * (float32(1) - label_shares[n, u]))
            by_label = flushed(occupancy[u + 1] * label_shares[n, u + 1]) if u + 1 < positions else float32(0)
            occupancy[u] = by_blank + by_label
            t = n - delay * u
            if 0 <= t < len(posteriors):
                posteriors[t, u, 0], posteriors[t, u, 1] = by_blank, by_label
