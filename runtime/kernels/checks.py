"""The kernels index memory unchecked, so every length and label passes through here first."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from runtime.padding import valid_mask
from runtime.transfers import to_device

Lengths = Tensor | Sequence[int]


class Check(NamedTuple):
    """One whose outcome nobody has waited for yet."""

    failed: Tensor
    message: Callable[[], str]


_deferred: list[list[Check]] = []


@contextlib.contextmanager
def deferred_checks() -> Iterator[list[Check]]:
    """In this block, wrong values on a GPU are made harmless, and the check is listed for `raise_failed`."""
    _deferred.append([])
    try:
        yield _deferred[-1]
    finally:
        _deferred.pop()


def raise_failed(checks: Sequence[Check]) -> None:
    for check in checks:
        if check.failed:
            raise ValueError(check.message())


def _refuse(wrong: Tensor, describe: Callable[[list[int]], str]) -> None:
    """`describe` gets the index of the first value that is `wrong`."""
    check = Check(wrong.any(), lambda: describe(wrong.nonzero()[0].tolist()))
    if _deferred and wrong.is_cuda:
        _deferred[-1].append(check)
    else:
        raise_failed([check])


def check_scores(name: str, scores: Tensor, axes: str) -> None:
    """`axes` reads like "B, T, V"; the last one counts labels."""
    if scores.dim() != len(axes.split(",")) or not scores.is_floating_point() or scores.shape[-1] == 0:
        raise ValueError(f"{name} must be floats of shape [{axes}], not {scores.dtype} of shape {list(scores.shape)}.")


def integers(name: str, values: Lengths, device: torch.device) -> Tensor:
    """`values` as contiguous int64 on `device`."""
    tensor = torch.as_tensor(values)
    if tensor.numel() and (tensor.is_floating_point() or tensor.dtype == torch.bool):
        raise ValueError(f"{name} must be integers, not {tensor.dtype}.")
    return to_device(tensor, device).long().contiguous()


def check_range(name: str, values: Tensor, highest: int) -> Tensor:
    """Returns the values that may be used: the check may have been deferred."""
    harmless = values.clamp(0, highest)
    _refuse(
        (values < 0) | (values > highest),
        lambda index: f"{name}{index} is {values[tuple(index)].item()}, but must be from 0 to {highest}.",
    )
    return harmless


def checked_lengths(name: str, lengths: Lengths, padded: Tensor) -> Tensor:
    """The lengths [B] of `padded` [B, N, ...], on its device."""
    tensor = torch.as_tensor(lengths)
    tensor = integers(name, tensor, tensor.device)  # those on the host are checked there
    if tensor.shape != padded.shape[:1]:
        raise ValueError(f"{name} must have shape [{len(padded)}], one for each sequence, not {list(tensor.shape)}.")
    return to_device(check_range(name, tensor, padded.shape[1]), padded.device)


def checked_targets(targets: Tensor, target_lengths: Lengths, logits: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    """Targets [B, U], with blanks in place of whatever padded them, and their lengths, on the device of `logits`."""
    batch, classes = len(logits), logits.shape[-1]
    if not 0 <= blank < classes:
        raise ValueError(f"blank is {blank}, but must be from 0 to {classes - 1}: the logits have {classes} classes.")
    targets = integers("targets", targets, logits.device)
    if targets.dim() != 2 or len(targets) != batch:
        raise ValueError(f"targets must be padded to shape [{batch}, U], not {list(targets.shape)}.")
    lengths = checked_lengths("target_lengths", target_lengths, targets)
    real = valid_mask(lengths, targets.shape[1])
    targets = check_range("targets", targets.where(real, blank), classes - 1)
    _refuse(real & (targets == blank), lambda at: f"targets{at} is the blank, {blank}. Give the blank its own class.")
    return targets, lengths
