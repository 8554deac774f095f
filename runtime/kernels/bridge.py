"""Between torch and the kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def as_array(tensor: Tensor) -> np.ndarray:
    """Contiguous, and float32 if it holds floats, so that each numba kernel is compiled for one signature only."""
    tensor = tensor.detach()
    return (tensor.float() if tensor.is_floating_point() else tensor).contiguous().numpy()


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
        return None, None, *(each * -gradient.view(len(each), *[1] * (each.dim() - 1)) for each in ctx.saved_tensors)
