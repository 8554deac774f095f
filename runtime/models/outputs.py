"""What a model computes for each sequence, other than its losses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.speakers import speakers_of
from runtime.errors import MeropeError, suggestion
from runtime.frontend import Dim, Tensor, TensorDict, batch_dim
from runtime.models.base import Model
from runtime.text.tokenizer import Tokenizer

OUTPUT = "output"


def sequence_outputs(model: Model, batch: Batch, main: str | None = None) -> list[TensorDict]:
    """The outputs for each sequence of `batch`, as NumPy arrays without padding. The main one comes first.

    That is the one named `main`; by default "output", or else the first.
    """
    with speakers_of(batch):
        outputs = model.outputs(batch, main)
    main = main or (OUTPUT if OUTPUT in outputs else next(iter(outputs)))
    if main not in outputs:
        raise MeropeError(f"The model has no output {main!r}. {suggestion(main, outputs)}")
    parts = {name: _split(outputs[name], len(batch)) for name in dict.fromkeys([main, *outputs])}
    return [TensorDict({name: rows[row] for name, rows in parts.items()}) for row in range(len(batch))]


def main_output(outputs: Mapping[str, Tensor]) -> np.ndarray:
    """[T, ...]. An output without a time axis is one frame."""
    return as_frames(next(iter(outputs.values())))


def as_frames(output: Tensor) -> np.ndarray:
    return output.raw_tensor if output.dynamic_dims() else output.raw_tensor[None]


def best_labels(frames: np.ndarray) -> np.ndarray:
    """[T] from scores [T, classes]. Indices stay as they are."""
    if frames.ndim == 1 and frames.dtype.kind in "iu":
        return frames
    return require_scores(frames).argmax(axis=1)


def class_name(index: int, tokenizer: Tokenizer) -> str:
    """The label, "<blank>" for the class after the labels, or the number where there is no vocabulary."""
    if 0 <= index < len(tokenizer):
        return tokenizer.labels[index].strip() or "<space>"
    return "<blank>" if 0 < index == len(tokenizer) else str(index)


def require_scores(frames: np.ndarray) -> np.ndarray:
    if frames.ndim != 2 or frames.dtype.kind != "f":
        raise MeropeError(
            f"This task needs scores [time, classes], but the output is {frames.dtype} {list(frames.shape)}. "
            "Choose another with forward_output_layer."
        )
    return frames


def _split(output: Tensor, size: int) -> list[Tensor]:
    """One Tensor for each sequence, whose dynamic dims hold that sequence's sizes."""
    if batch_dim not in output.dims:
        raise MeropeError(f"The output {output.name!r} needs batch_dim among its dims, which are {list(output.dims)}")
    dims = [dim for dim in output.dims if dim is not batch_dim]
    values = np.moveaxis(_to_numpy(output.raw_tensor), output.dims.index(batch_dim), 0)
    sizes = {dim: _sizes(dim, size) for dim in output.dynamic_dims()}
    sequences = []
    for row in range(size):
        own_dims = [Dim(sizes[dim][row], name=dim.name) if dim in sizes else dim for dim in dims]
        unpadded: Any = (row, *(slice(dim.get_dim_value()) for dim in own_dims), ...)
        sequences.append(output.filled(values[unpadded], own_dims))
    return sequences


def _sizes(dim: Dim, size: int) -> list[Tensor]:
    sizes = dim.get_size_tensor()
    return _split(sizes, size) if batch_dim in sizes.dims else [sizes.filled(_to_numpy(sizes.raw_tensor))] * size


def _to_numpy(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.asarray(values)
