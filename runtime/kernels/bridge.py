"""Between torch and the kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def as_array(tensor: Tensor) -> np.ndarray:
    """Contiguous, and float32 if it holds floats, so that each numba kernel is compiled for one signature only."""
    tensor = tensor.detach()
    return (tensor.float() if tensor.is_floating_point() else tensor).contiguous().numpy()


def differentiable_loss(scores: Tensor, log_likelihoods: Tensor, posteriors: Tensor) -> Tensor:
    """The losses [B], tied to `scores` [B, ...]. A score's gradient is minus the posterior of the paths that use it."""
    return _KnownGradient.apply(scores, log_likelihoods, posteriors)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, log_likelihoods: Tensor, posteriors: Tensor) -> Tensor:
        ctx.save_for_backward(posteriors)
        return -log_likelihoods.float()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (posteriors,) = ctx.saved_tensors
        return posteriors * -gradient.view(-1, *[1] * (posteriors.dim() - 1)), None, None
