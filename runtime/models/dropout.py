"""Dropout of elements, which is cheap on a CPU too, and of whole blocks."""

import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """On a CPU, torch draws a random number for each element, which takes a sixth of a small Conformer's training time.
    This draws one for four elements."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu":
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        dropped = min(round(self.p * _LEVELS), _LEVELS - 1)
        kept = torch.ge(draws, dropped - _LEVELS // 2, out=torch.empty_like(x, requires_grad=False))
        return x * kept.mul_(_LEVELS / (_LEVELS - dropped))


class StochasticDepth(nn.Module):
    """Stochastic depth (Huang et al., 2016), drawn for each utterance. Those that keep the block are scaled up."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor | None:
        """The factor [B, 1, 1] for all that a block adds to `x` [B, T, D], or None where it is 1."""
        if not self.training or self.p == 0:
            return None
        return x.new_empty(x.shape[0], 1, 1).bernoulli_(1 - self.p) / (1 - self.p)
