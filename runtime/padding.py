"""Telling a batch's sequences from their padding."""

import torch
from torch import Tensor


def valid_mask(lengths: Tensor, size: int) -> Tensor:
    """[B, size], true within each sequence."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def zero_padding(x: Tensor, lengths: Tensor) -> Tensor:
    """`x` [B, T, ...] with zeros beyond each length, whatever was there."""
    valid = valid_mask(lengths, x.shape[1])
    return torch.where(valid.reshape(*valid.shape, *[1] * (x.dim() - 2)), x, 0.0)
