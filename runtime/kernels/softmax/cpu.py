"""Log-softmax and gather in numba: the logits are read once on the way forward, and once on the way back."""

from typing import Any

import numpy as np
import torch
from numpy import float32
from torch import Tensor

from runtime.jit import jit
from runtime.kernels.bridge import as_array, new_array
from runtime.kernels.threads import for_each_sequence
from runtime.kernels.vector_math import exp, maximum


def label_scores(logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
    return _LabelScores.apply(logits.float().contiguous(), labels, frames, positions)


class _LabelScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
        values, kept = as_array(logits), as_array(labels).view(np.uint64)
        extents: list[tuple[int, int]] = list(zip(frames.tolist(), positions.tolist(), strict=True))
        scores = new_array((*logits.shape[:3], labels.shape[2]))
        normalisers = np.empty((*logits.shape[:3], 2), float32)  # the largest logit, and the sum of e^(logit - it)
        for_each_sequence(lambda b: _normalise(values[b], kept[b], *extents[b], normalisers[b], scores[b]), frames)
        ctx.save_for_backward(logits, frames)
        ctx.kept, ctx.extents, ctx.normalisers = kept, extents, normalisers
        return torch.from_numpy(scores)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, score_gradient: Tensor) -> tuple[Tensor, None, None, None]:
        logits, frames = ctx.saved_tensors
        values, incoming = as_array(logits), as_array(score_gradient)
        extents: list[tuple[int, int]] = ctx.extents
        gradient = new_array(logits.shape)

        def work(b: int) -> None:
            _differentiate(values[b], ctx.kept[b], *extents[b], ctx.normalisers[b], incoming[b], gradient[b])

        for_each_sequence(work, frames)
        return torch.from_numpy(gradient), None, None, None


@jit(fastmath={"reassoc", "contract"})
def _normalise(
    logits: np.ndarray, labels: np.ndarray, frames: int, positions: int, normalisers: np.ndarray, scores: np.ndarray
) -> None:
    scores[frames:] = 0
    for t in range(frames):
        scores[t, positions:] = 0
        for p in range(positions):
            row = logits[t, p]
            largest = maximum(row)
            if largest == -np.inf:
                largest = float32(0)
            total = float32(0)
            for v in range(len(row)):
                total += exp(row[v] - largest)
            if total == 0:
                total = float32(1)
            normalisers[t, p, 0], normalisers[t, p, 1] = largest, total
            log_normaliser = np.float64(largest) + np.log(total)
            for k in range(labels.shape[1]):
                scores[t, p, k] = row[labels[p, k]] - log_normaliser


@jit(fastmath={"reassoc", "contract"})
def _differentiate(
    logits: np.ndarray,
    labels: np.ndarray,
    frames: int,
    positions: int,
    normalisers: np.ndarray,
    score_gradient: np.ndarray,
    gradient: np.ndarray,
) -> None:
    gradient[frames:] = 0
    for t in range(frames):
        gradient[t, positions:] = 0
        for p in range(positions):
            total = float32(0)
            for k in range(labels.shape[1]):
                total += score_gradient[t, p, k]
            if total == 0:  # most of a transducer's lattice lies on no likely path
                gradient[t, p] = 0
            else:
                largest, factor = normalisers[t, p, 0], -total / normalisers[t, p, 1]
                for v in range(logits.shape[2]):
                    gradient[t, p, v] = factor * exp(logits[t, p, v] - largest)
            for k in range(labels.shape[1]):
                gradient[t, p, labels[p, k]] += score_gradient[t, p, k]
