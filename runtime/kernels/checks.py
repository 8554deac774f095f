"""The kernels index memory unchecked, so every length and label passes through here first."""

from collections.abc import Sequence

import torch
from torch import Tensor

Lengths = Tensor | Sequence[int]


def within(lengths: Tensor, size: int) -> Tensor:
    """[B, size], true before each sequence's end."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def check_scores(name: str, scores: Tensor, axes: str) -> None:
    """`axes` reads like "B, T, V"; the last one counts labels."""
    if scores.dim() != len(axes.split(",")) or not scores.is_floating_point() or scores.shape[-1] == 0:
        raise ValueError(f"{name} must be floats of shape [{axes}], not {scores.dtype} of shape {list(scores.shape)}.")


def integers(name: str, values: Lengths, device: torch.device) -> Tensor:
    """`values` as contiguous int64 on `device`."""
    tensor = torch.as_tensor(values)
    if tensor.numel() and (tensor.is_floating_point() or tensor.dtype == torch.bool):
        raise ValueError(f"{name} must be integers, not {tensor.dtype}.")
    return tensor.to(device, torch.int64).contiguous()


def check_range(name: str, values: Tensor, highest: int) -> None:
    wrong = (values < 0) | (values > highest)
    if wrong.any():
        index = wrong.nonzero()[0].tolist()
        raise ValueError(f"{name}{index} is {values[tuple(index)].item()}, but must be from 0 to {highest}.")


def checked_lengths(name: str, lengths: Lengths, padded: Tensor) -> Tensor:
    """The lengths [B] of `padded` [B, N, ...], on its device."""
    tensor = integers(name, lengths, padded.device)
    if tensor.shape != padded.shape[:1]:
        raise ValueError(f"{name} must have shape [{len(padded)}], one for each sequence, not {list(tensor.shape)}.")
    check_range(name, tensor, padded.shape[1])
    return tensor


def checked_targets(targets: Tensor, target_lengths: Lengths, logits: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    """Targets [B, U], with blanks in place of whatever padded them, and their lengths, on the device of `logits`."""
    batch, classes = len(logits), logits.shape[-1]
    if not 0 <= blank < classes:
        raise ValueError(f"blank is {blank}, but must be from 0 to {classes - 1}: the logits have {classes} classes.")
    targets = integers("targets", targets, logits.device)
    if targets.dim() != 2 or len(targets) != batch:
        raise ValueError(f"targets must be padded to shape [{batch}, U], not {list(targets.shape)}.")
    lengths = checked_lengths("target_lengths", target_lengths, targets)
    real = within(lengths, targets.shape[1])
    targets = targets.where(real, blank)
    check_range("targets", targets, classes - 1)
    if (blanks := real & (targets == blank)).any():
        raise ValueError(f"targets{blanks.nonzero()[0].tolist()} is the blank, {blank}. Give the blank its own class.")
    return targets, lengths
