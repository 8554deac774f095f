"""Log-softmax and gather in Triton, one program for each row of logits. Half precision is read as it is."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.triton_tools import NEGATIVE_INFINITY, block_for, launch

_SIZES = ["length", "width", "kept"]  # T, P and K


def label_scores(logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
    return _LabelScores.apply(logits.contiguous(), labels.contiguous(), frames, positions)


class _LabelScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
        scores = logits.new_zeros((*logits.shape[:3], labels.shape[2]), dtype=torch.float32)
        normalisers = logits.new_empty((*logits.shape[:3], 2), dtype=torch.float32)  # largest logit, and sum
        _launch_rows(_normalise, logits, labels, frames, positions, normalisers, scores)
        ctx.save_for_backward(logits, labels, frames, positions, normalisers)
        return scores

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, score_gradient: Tensor) -> tuple[Tensor, None, None, None]:
        logits, *rest = ctx.saved_tensors
        gradient = torch.zeros_like(logits)
        _launch_rows(_differentiate, logits, *rest, score_gradient.contiguous(), gradient)
        return gradient, None, None, None


def _launch_rows(kernel: Any, logits: Tensor, labels: Tensor, *tensors: Tensor) -> None:
    batch, length, width, classes = logits.shape
    kept = labels.shape[2]
    blocks = {"LABELS": 2 if kept <= 2 else 32, **block_for(classes, most=2048)}
    launch(kernel, (batch * length * width,), logits, labels, *tensors, length, width, kept, classes, **blocks)


@triton.jit
def _locate(frames: tl.tensor, positions: tl.tensor, length: tl.tensor, width: tl.tensor) -> tuple[tl.tensor, ...]:
    """This program's row of the logits, its row of the labels, and whether it is real."""
    row = tl.program_id(0).to(tl.int64)
    b, t, p = row // width // length, row // width % length, row % width
    return row, b * width + p, (t < tl.load(frames + b)) & (p < tl.load(positions + b))


@triton.jit(do_not_specialize=_SIZES)
def _normalise(
    logits: tl.tensor,
    labels: tl.tensor,
    frames: tl.tensor,
    positions: tl.tensor,
    normalisers: tl.tensor,
    scores: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    kept: tl.tensor,
    classes: tl.tensor,
    LABELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, label_row, real = _locate(frames, positions, length, width)
    if real:
        logits += row * classes
        largest, total = tl.full([], -3.4e38, tl.float32), tl.zeros([], tl.float32)
        first = 0
        while first < classes:
            v = first + tl.arange(0, BLOCK)
            values = tl.load(logits + v, v < classes, NEGATIVE_INFINITY).to(tl.float32)
            raised = tl.maximum(largest, tl.max(values))
            total = total * tl.exp(largest - raised) + tl.sum(tl.exp(values - raised))
            largest = raised
            first += BLOCK
        total = tl.where(total == 0, 1.0, total)  # all logits are -inf
        tl.store(normalisers + 2 * row, largest)
        tl.store(normalisers + 2 * row + 1, total)
        first = 0
        while first < kept:
            k = first + tl.arange(0, LABELS)
            chosen = tl.load(logits + tl.load(labels + label_row * kept + k, k < kept, 0)).to(tl.float32)
            tl.store(scores + row * kept + k, chosen - largest - tl.log(total), k < kept)
            first += LABELS


@triton.jit(do_not_specialize=_SIZES)
def _differentiate(
    logits: tl.tensor,
    labels: tl.tensor,
    frames: tl.tensor,
    positions: tl.tensor,
    normalisers: tl.tensor,
    score_gradient: tl.tensor,
    gradient: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    kept: tl.tensor,
    classes: tl.tensor,
    LABELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Writes the softmax's term everywhere, then the whole gradient at the kept labels. That needs no atomics."""
    row, label_row, real = _locate(frames, positions, length, width)
    if real:
        logits, gradient = logits + row * classes, gradient + row * classes
        labels, score_gradient = labels + label_row * kept, score_gradient + row * kept
        total = tl.zeros([], tl.float32)
        first = 0
        while first < kept:
            k = first + tl.arange(0, LABELS)
            total += tl.sum(tl.load(score_gradient + k, k < kept, 0.0))
            first += LABELS
        largest, factor = tl.load(normalisers + 2 * row), -total / tl.load(normalisers + 2 * row + 1)
        first = 0
        while first < classes:
            v = first + tl.arange(0, BLOCK)
            values = tl.load(logits + v, v < classes, NEGATIVE_INFINITY).to(tl.float32)
            tl.store(gradient + v, factor * tl.exp(values - largest), v < classes)
            first += BLOCK
        tl.debug_barrier()
        first = 0
        while first < kept:
            k = first + tl.arange(0, LABELS)
            label = tl.load(labels + k, k < kept, 0)
            softmax_term = factor * tl.exp(tl.load(logits + label).to(tl.float32) - largest)
            tl.store(
                gradient + label, softmax_term + _sum_by_label(label, labels, score_gradient, kept, LABELS), k < kept
            )
            first += LABELS


@triton.jit
def _sum_by_label(
    wanted: tl.tensor, labels: tl.tensor, values: tl.tensor, count: tl.tensor, LABELS: tl.constexpr
) -> tl.tensor:
    """For each `wanted` label, the sum of the `values` that bear it: a label may be kept several times."""
    sums = tl.zeros([LABELS], tl.float32)
    first = 0
    while first < count:
        k = first + tl.arange(0, LABELS)
        same = wanted[:, None] == tl.load(labels + k, k < count, -1)[None, :]
        sums += tl.sum(tl.where(same, tl.load(values + k, k < count, 0.0)[None, :], 0.0), 1)
        first += LABELS
    return sums
