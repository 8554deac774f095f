"""Dropout that is cheap on a CPU too."""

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
