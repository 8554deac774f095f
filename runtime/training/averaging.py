"""Averaging checkpoints, with the running sum and one other in memory at a time."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from runtime.errors import DataError, abridged
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.text import FilePath
from runtime.progress import with_progress


def average_checkpoints(files: Sequence[FilePath]) -> dict[str, Any]:
    """The mean of all floating-point weights. Counters, masks and all else come from the most trained checkpoint."""
    if not files:
        raise DataError("There are no checkpoints to average")
    sums: dict[str, Tensor] = {}
    positions, layout = [], None
    for file in with_progress(files, "checkpoints", len(files)):
        checkpoint = read_checkpoint(file, mmap=True)
        layout = layout or _layout(checkpoint)
        _require_same(layout, _layout(checkpoint), files[0], file)
        _add(sums, checkpoint["model"])
        positions.append((checkpoint.get("epoch") or 0, checkpoint.get("step") or 0))
        del checkpoint
    latest = read_checkpoint(files[max(range(len(files)), key=lambda i: (positions[i], i))], mmap=True)
    means = {name: total.div_(len(files)).to(latest["model"][name].dtype) for name, total in sums.items()}
    epochs, steps = map(list, zip(*positions, strict=True))
    return {
        **latest,
        "model": {**latest["model"], **means},
        "epoch": max(epochs),
        "step": max(steps),
        "merged_epochs": epochs,
        "merged_steps": steps,
    }


def _add(sums: dict[str, Tensor], weights: dict[str, Any]) -> None:
    for name, value in weights.items():
        if not isinstance(value, Tensor) or not (value.is_floating_point() or value.is_complex()):
            continue
        if name in sums:
            sums[name] += value
        else:  # a copy, since tied weights share their memory and would be added twice
            sums[name] = value.detach().to(torch.promote_types(value.dtype, torch.float32), copy=True)


def _layout(checkpoint: dict[str, Any]) -> dict[str, object]:
    shapes: dict[str, object] = {name: getattr(value, "shape", None) for name, value in checkpoint["model"].items()}
    return {**shapes, "the vocabulary": checkpoint.get("fingerprint"), "the kinds": _later_kinds(checkpoint)}


def _later_kinds(checkpoint: dict[str, Any]) -> list[str]:
    """A checkpoint of 0.1.0 records none, and all its kinds are /1."""
    return [kind for kind in checkpoint.get("kinds", ()) if not kind.endswith("/1")]


def _require_same(
    first: dict[str, object], other: dict[str, object], first_file: FilePath, other_file: FilePath
) -> None:
    if differing := [name for name in {**first, **other} if first.get(name, "absent") != other.get(name, "absent")]:
        raise DataError(f"{first_file} and {other_file} are of different models. They differ in {abridged(differing)}.")
