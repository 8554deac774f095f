"""What RETURNN's tensors have beyond `runtime.frontend`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from runtime import frontend
from runtime.frontend import Dim, Tensor

# The configs that i6_experiments writes import these three, whether they use them or not.
single_step_dim = Dim(1, name="single-step")


@dataclasses.dataclass(frozen=True)
class ImplicitDynSizeDim:
    tag: Dim


@dataclasses.dataclass(frozen=True)
class ImplicitSparseDim:
    tag: Dim


def select_backend_torch() -> None:
    """There is no other."""


def convert_to_tensor(
    value: Any,
    *,
    dims: Sequence[Dim] | None = None,
    shape: Sequence[Dim] | None = None,
    dtype: str | None = None,
    sparse_dim: Dim | None = None,
    device: str | None = None,
    name: str | None = None,
) -> Tensor:
    """It also takes numbers and arrays. Without `dims`, every axis is static."""
    import torch

    if isinstance(value, Tensor):
        return value
    values = torch.as_tensor(value, dtype=getattr(torch, dtype) if dtype else None, device=device)
    dims = dims or shape or [Dim(size) for size in values.shape]
    return frontend.convert_to_tensor(values, dims=dims, sparse_dim=sparse_dim, name=name or "raw")
