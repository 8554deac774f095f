"""The Zipformer's activations, its norm, its bypass and its changes of frame rate."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime.padding import valid_mask

_LEAK = 0.08


def swoosh_r(x: Tensor) -> Tensor:
    """log(1 + exp(x - 1)) - 0.08 x - 0.313, which passes through the origin."""
    return _Swoosh.apply(x, 1.0, 0.313261687)


def swoosh_l(x: Tensor) -> Tensor:
    """log(1 + exp(x - 4)) - 0.08 x - 0.035, for units that are off most of the time."""
    return _Swoosh.apply(x, 4.0, 0.035)


class _Swoosh(torch.autograd.Function):
    """The derivative by hand takes three passes over the frames, and autograd's five."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shift: float, offset: float) -> Tensor:
        ctx.save_for_backward(shifted := x - shift)
        return F.softplus(shifted).sub_(x, alpha=_LEAK).sub_(offset).to(x.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        [shifted] = ctx.saved_tensors
        return shifted.sigmoid().sub_(_LEAK).mul_(gradient), None, None


class BiasNorm(nn.Module):
    """x / RMS(x - bias) * exp(log_scale). Through the bias, a frame keeps a trace of its length."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(0.01 * torch.randn(dim))
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        mean_square = (x - self.bias).square().mean(dim=-1, keepdim=True)
        return x * (torch.rsqrt(mean_square + 1e-6) * self.log_scale.exp())


class Bypass(nn.Module):
    """(1 - c) x + c y for a module's input x and its output y, with a learned c for each channel."""

    def __init__(self, dim: int, start: float) -> None:
        super().__init__()
        self.share = nn.Parameter(torch.full([dim], start))

    def forward(self, x: Tensor, y: Tensor, least_share: Tensor, gate: Tensor | None = None) -> Tensor:
        """Training holds c between `least_share` and 1. `gate` [B, 1, 1] is that of stochastic depth."""
        share = _HeldInRange.apply(self.share, least_share) if self.training else self.share
        return torch.addcmul(x, share if gate is None else share * gate, y - x)


class _HeldInRange(torch.autograd.Function):
    """Drops the gradients that lead further out of the range. Clamping would also drop those that lead back."""

    @staticmethod
    def forward(ctx: Any, share: Tensor, least: Tensor) -> Tensor:
        ctx.save_for_backward(share <= least, share >= 1)
        return share.view_as(share)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        is_too_low, is_too_high = ctx.saved_tensors
        return gradient.masked_fill(torch.where(gradient > 0, is_too_low, is_too_high), 0.0), None


class Downsample(nn.Module):
    """A learned weighted mean of each `factor` frames. An utterance's last mean is over those that it has."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self.factor = factor
        if factor > 1:
            self.logits = nn.Parameter(0.1 * torch.randn(factor))

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, D] to [B, ceil(T / factor), D], and the new lengths."""
        if self.factor == 1:
            return x, lengths
        (batch, frames, dim), factor = x.shape, self.factor
        groups = (frames + factor - 1) // factor
        grouped = F.pad(x, (0, 0, 0, groups * factor - frames)).reshape(batch, groups, factor, dim)
        valid = valid_mask(lengths, groups * factor).reshape(batch, groups, factor)
        weights = self.logits.where(valid, -1e4).softmax(dim=2)  # finite, for the groups that are all padding
        return (grouped * weights[..., None]).sum(dim=2), (lengths + factor - 1) // factor


def upsample(x: Tensor, factor: int, frames: int) -> Tensor:
    """Repeats each frame of [B, ceil(frames / factor), D], to give [B, frames, D]."""
    return x.index_select(1, torch.arange(frames, device=x.device) // factor)
