"""The transducer recursion in Triton, by the method of `cpu.py`. One program takes one sequence."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.bridge import differentiable_loss
from runtime.kernels.triton_tools import NEGATIVE_INFINITY, block_for, is_finite, launch, log_add, shifted

_SIZES = ["length", "width", "delay"]


def loss(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> Tensor:
    log_likelihoods, posteriors = forward_backward(scores, frames, label_counts, monotonic)
    return differentiable_loss(log_likelihoods, (scores, posteriors))


def forward_backward(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> tuple[Tensor, Tensor]:
    batch, length, width, _ = scores.shape
    delay = 0 if monotonic else 1  # steps by which each label holds back the frames
    label_shares = scores.new_empty(batch, length + width, width)
    log_likelihoods, posteriors = scores.new_empty(batch, dtype=torch.float64), scores.new_zeros(scores.shape)
    shared = frames, label_counts, label_shares, log_likelihoods, length, width, delay
    launch(_forward, (batch,), scores.detach().contiguous(), *shared, **block_for(width))
    launch(_backward, (batch,), posteriors, *shared, **block_for(width))
    return log_likelihoods, posteriors


@triton.jit
def _cells(
    lattice: tl.tensor, t: tl.tensor, u: tl.tensor, frame_count: tl.tensor, last: tl.tensor, width: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Where the cells (t, u) lie in one sequence's `lattice` [T, U + 1, 2], and which of them are real."""
    return lattice + 2 * (t.to(tl.int64) * width + u), (t >= 0) & (t < frame_count) & (u <= last)


@triton.jit(do_not_specialize=_SIZES)
def _forward(
    scores: tl.tensor,
    frames: tl.tensor,
    label_counts: tl.tensor,
    label_shares: tl.tensor,
    log_likelihoods: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    delay: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, u = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    frame_count, last = tl.load(frames + b), tl.load(label_counts + b)
    forward = tl.where(u == 0, 0.0, tl.full([BLOCK], NEGATIVE_INFINITY, tl.float64))
    n = 0
    while n < frame_count + delay * last:
        cells, real = _cells(scores + 2 * b * length * width, n - delay * u, u, frame_count, last, width)
        by_blank = forward + tl.load(cells, real, NEGATIVE_INFINITY)
        by_label = shifted(forward + tl.load(cells + 1, real, NEGATIVE_INFINITY), 1, NEGATIVE_INFINITY, BLOCK)
        forward, label_share = log_add(by_blank, by_label)
        tl.store(label_shares + (b * (length + width) + n) * width + u, label_share, u <= last)
        n += 1
    tl.store(log_likelihoods + b, tl.sum(tl.where(u == last, forward, 0.0)))


@triton.jit(do_not_specialize=_SIZES)
def _backward(
    posteriors: tl.tensor,
    frames: tl.tensor,
    label_counts: tl.tensor,
    label_shares: tl.tensor,
    log_likelihoods: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    delay: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, u = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    frame_count, last = tl.load(frames + b), tl.load(label_counts + b)
    occupancy = (u == last).to(tl.float32)
    n = tl.where(is_finite(tl.load(log_likelihoods + b)), frame_count + delay * last, 0)
    while n > 0:
        n -= 1
        label_share = tl.load(label_shares + (b * (length + width) + n) * width + u, u <= last, 0.0)
        by_blank, by_label = occupancy * (1 - label_share), shifted(occupancy * label_share, -1, 0.0, BLOCK)
        occupancy = by_blank + by_label
        cells, real = _cells(posteriors + 2 * b * length * width, n - delay * u, u, frame_count, last, width)
        tl.store(cells, by_blank, real)
        tl.store(cells + 1, by_label, real)
