"""What the trainer and the search know of a model."""

import dataclasses

import torch
from torch import Tensor


@dataclasses.dataclass(frozen=True)
class Loss:
    """One entry of what a model's `losses(batch)` returns. It is reported as `total / count`.

    Training minimises the sum of `scale * total` over all losses, divided by the count of the first.
    """

    total: Tensor
    """A scalar, or one sum for each sequence. In that case, sequences whose loss is infinite are left out and named."""
    count: Tensor | float
    """How many labels or frames the total covers, as a scalar or for each sequence."""
    scale: float = 1.0
    """With 0, the value is only reported."""


def valid_mask(lengths: Tensor, size: int) -> Tensor:
    """[B, size], true within each sequence."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def zero_padding(x: Tensor, lengths: Tensor) -> Tensor:
    """`x` [B, T, ...] with zeros beyond each length, whatever was there."""
    valid = valid_mask(lengths, x.shape[1])
    return torch.where(valid.reshape(*valid.shape, *[1] * (x.dim() - 2)), x, 0.0)
