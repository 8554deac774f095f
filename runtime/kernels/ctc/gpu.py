"""CTC in Triton, by the method of `cpu.py`. One program takes one sequence, and keeps its states in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.bridge import differentiable_loss
from runtime.kernels.triton_tools import NEGATIVE_INFINITY, block_for, is_finite, launch, log_add, shifted


def loss(scores: Tensor, labels: Tensor, frames: Tensor, label_counts: Tensor) -> Tensor:
    batch, length, width = scores.shape
    repeated = (labels == labels.roll(1, 1)).int().contiguous()
    label_shares, loop_shares = (scores.new_empty(batch, length + 1, width) for _ in range(2))
    log_likelihoods, posteriors = scores.new_empty(batch, dtype=torch.float64), scores.new_zeros(scores.shape)
    shared = repeated, frames, label_counts, label_shares, loop_shares, log_likelihoods, length, width
    launch(_forward, (batch,), scores.detach().contiguous(), *shared, **block_for(width))
    launch(_backward, (batch,), posteriors, *shared, **block_for(width))
    return differentiable_loss(log_likelihoods, (scores, posteriors))


@triton.jit(do_not_specialize=["length", "width"])
def _forward(
    scores: tl.tensor,
    repeated: tl.tensor,
    frames: tl.tensor,
    label_counts: tl.tensor,
    label_shares: tl.tensor,
    loop_shares: tl.tensor,
    log_likelihoods: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, u = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    frame_count, last = tl.load(frames + b), tl.load(label_counts + b)
    real = u <= last
    next_repeats = tl.load(repeated + b * width + u + 1, u < last, 0) != 0
    on_label = tl.full([BLOCK], NEGATIVE_INFINITY, tl.float64)
    on_blank = tl.where(u == 0, 0.0, on_label)
    t = 0
    while t < frame_count:
        frame, cells = scores + (b * length + t) * width, (b * (length + 1) + t) * width + u
        either, label_share = log_add(on_blank, on_label)
        entering = shifted(tl.where(next_repeats, on_blank, either), 1, NEGATIVE_INFINITY, BLOCK)
        total, loop_share = log_add(entering, on_label)
        on_label, on_blank = total + tl.load(frame + u, real, NEGATIVE_INFINITY), either + tl.load(frame)
        tl.store(label_shares + cells, label_share, real)
        tl.store(loop_shares + cells, loop_share, real)
        t += 1
    either, label_share = log_add(on_blank, on_label)
    tl.store(label_shares + (b * (length + 1) + frame_count) * width + u, label_share, real)
    tl.store(log_likelihoods + b, tl.sum(tl.where(u == last, either, 0.0)))


@triton.jit(do_not_specialize=["length", "width"])
def _backward(
    posteriors: tl.tensor,
    repeated: tl.tensor,
    frames: tl.tensor,
    label_counts: tl.tensor,
    label_shares: tl.tensor,
    loop_shares: tl.tensor,
    log_likelihoods: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, u = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    t, last = tl.load(frames + b), tl.load(label_counts + b)
    real = u <= last
    next_repeats = tl.load(repeated + b * width + u + 1, u < last, 0) != 0
    on_label = tl.load(label_shares + (b * (length + 1) + t) * width + u, u == last, 0.0)
    on_blank = tl.where(u == last, 1 - on_label, 0.0)
    t = tl.where(is_finite(tl.load(log_likelihoods + b)), t, 0)
    while t > 0:
        t -= 1
        tl.store(posteriors + (b * length + t) * width + u, tl.where(u == 0, tl.sum(on_blank), on_label), real)
        cells = (b * (length + 1) + t) * width + u
        label_share, loop_share = tl.load(label_shares + cells, real, 0.0), tl.load(loop_shares + cells, real, 0.0)
        left = shifted(on_label * (1 - loop_share), -1, 0.0, BLOCK)  # what went from state u to u + 1
        either = on_blank + tl.where(next_repeats, 0.0, left)
        on_label = on_label * loop_share + either * label_share
        on_blank = tl.where(next_repeats, left, 0.0) + either * (1 - label_share)
