"""Between torch and the kernels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

_HUGE_PAGE = 2 << 20  # bytes


def as_array(tensor: Tensor) -> np.ndarray:
    """Contiguous, and float32 if it holds floats, so that each numba kernel is compiled for one signature only."""
    tensor = tensor.detach()
    return (tensor.float() if tensor.is_floating_point() else tensor).contiguous().numpy()


def new_array(shape: Sequence[int]) -> np.ndarray:
    """Uninitialised float32, on huge pages if it is large: faulting in small ones can take longer than a kernel runs.

    Unlike torch, NumPy asks Linux for huge pages, from 4 MB on.
    """
    size = 4 * math.prod(shape)
    if size < _HUGE_PAGE // 2:
        return np.empty(shape, np.float32)
    buffer = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    start = -buffer.ctypes.data % _HUGE_PAGE
    return buffer[start : start + size].view(np.float32).reshape(shape)


def new_tensor(like: Tensor, shape: Sequence[int]) -> Tensor:
    """`like.new_empty(shape)`, by way of `new_array` where that applies."""
    return torch.from_numpy(new_array(shape)) if like.is_cpu and like.dtype == torch.float32 else like.new_empty(shape)


def differentiable_loss(log_likelihoods: Tensor, *scores_and_posteriors: tuple[Tensor, Tensor]) -> Tensor:
    """The losses [B], tied to scores [B, ...]. A score's gradient is minus the posterior of the paths that use it."""
    scores, posteriors = zip(*scores_and_posteriors, strict=True)
    return _KnownGradient.apply(log_likelihoods, posteriors, *scores)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, log_likelihoods: Tensor, posteriors: tuple[Tensor, ...], *scores: Tensor) -> Tensor:
        ctx.save_for_backward(*posteriors)
        return -log_likelihoods.to(scores[0].dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [
            torch.mul(each, -gradient.view(len(each), *[1] * (each.dim() - 1)), out=new_tensor(each, each.shape))
            for each in ctx.saved_tensors
        ]
        return None, None, *gradients
