"""CTC in numba, vectorised over the labels.

State u has emitted u labels, and stands either on the last of them or on a blank. Wherever two paths meet, the forward
pass notes the share that each brings. The backward pass lets the posterior flow back along those shares, which takes
neither exp nor log.
"""

import numpy as np
import torch
from numpy import float32
from torch import Tensor

from runtime.jit import jit
from runtime.kernels.bridge import as_array, differentiable_loss, new_array
from runtime.kernels.threads import for_each_sequence
from runtime.kernels.vector_math import flushed, log_add


def loss(scores: Tensor, labels: Tensor, frames: Tensor, label_counts: Tensor) -> Tensor:
    values, repeated = as_array(scores), as_array(labels == labels.roll(1, 1))
    frame_counts, state_counts = frames.tolist(), (label_counts + 1).tolist()
    log_likelihoods, posteriors = np.empty(len(scores)), new_array(scores.shape)

    def work(b: int) -> None:
        repeats = repeated[b, : state_counts[b]]
        label_shares, loop_shares = np.empty((2, frame_counts[b] + 1, state_counts[b]), float32)
        log_likelihoods[b] = _forward(values[b, : frame_counts[b]], repeats, label_shares, loop_shares)
        posteriors[b] = 0
        if np.isfinite(log_likelihoods[b]):
            _backward(repeats, label_shares, loop_shares, posteriors[b, : frame_counts[b]])

    for_each_sequence(work, frames)
    return differentiable_loss(torch.from_numpy(log_likelihoods), (scores, torch.from_numpy(posteriors)))


@jit
def _forward(scores: np.ndarray, repeated: np.ndarray, label_shares: np.ndarray, loop_shares: np.ndarray) -> float:
    """The log-likelihood. Fills the shares [T + 1, states] of what reaches a state at the start of frame t.

    `label_shares` is the part of all paths in state u that stands on the label; `loop_shares` is the part of the paths
    which emit label u next that has already done so.
    """
    states = len(repeated)
    on_label, on_blank, entering = np.full(states, -np.inf), np.full(states, -np.inf), np.full(states, -np.inf)
    on_blank[0] = 0
    either = np.empty(states)
    for t in range(len(scores)):
        for u in range(states):
            either[u], label_shares[t, u] = log_add(on_blank[u], on_label[u])
        for u in range(states - 1):
            after_blank, after_either = on_blank[u], either[u]
            entering[u + 1] = after_blank if repeated[u + 1] else after_either
        blank_score = scores[t, 0]
        for u in range(states):
            total, loop_shares[t, u] = log_add(entering[u], on_label[u])
            on_label[u] = total + scores[t, u]
            on_blank[u] = either[u] + blank_score
    total, label_shares[-1, -1] = log_add(on_blank[-1], on_label[-1])
    return total


@jit(fastmath={"reassoc", "contract"})
def _backward(repeated: np.ndarray, label_shares: np.ndarray, loop_shares: np.ndarray, posteriors: np.ndarray) -> None:
    """Fills `posteriors` [T, 1 + U]: how likely each frame is to emit the blank, and each of the targets."""
    states = len(repeated)
    on_label, on_blank = np.zeros(states, float32), np.zeros(states, float32)
    on_label[-1] = label_shares[-1, -1]
    on_blank[-1] = 1 - on_label[-1]
    via_blank, via_either = np.zeros(states, float32), np.zeros(states, float32)  # what left state u for u + 1
    for t in range(len(posteriors) - 1, -1, -1):
        blank_posterior = float32(0)
        for u in range(states):
            posteriors[t, u] = on_label[u]
            blank_posterior += on_blank[u]
        posteriors[t, 0] = blank_posterior
        for u in range(states - 1):
            entered = on_label[u + 1] * (float32(1) - loop_shares[t, u + 1])
            via_blank[u] = entered if repeated[u + 1] else float32(0)
            via_either[u] = entered - via_blank[u]
        for u in range(states):
            either = on_blank[u] + via_either[u]
            on_label[u] = flushed(on_label[u] * loop_shares[t, u] + either * label_shares[t, u])
            on_blank[u] = flushed(via_blank[u] + either * (float32(1) - label_shares[t, u]))
