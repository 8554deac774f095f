"""Tensors whose axes have names, and whose dynamic axes know each sequence's length."""

import enum
from collections.abc import Sequence
from typing import Any

from runtime.errors import MeropeError
from runtime.frontend.vocab import Vocab


class Dim:
    """An axis. `Dim(80)` is static, `Dim(None)` dynamic, and `Dim(lengths)` dynamic with the sizes in that Tensor.

    A Dim equals only itself, whatever its size.
    """

    Types = enum.Enum("Types", ["Batch", "Spatial", "Time", "Feature"])

    def __init__(
        self,
        dimension: "int | Tensor | None" = None,
        *,
        name: str | None = None,
        description: str | None = None,
        kind: object = None,
        dyn_size_ext: "Tensor | None" = None,
        auto_generated: bool = False,  # stands in configs that a program wrote, and means nothing here
    ) -> None:
        if isinstance(dimension, Tensor):
            dimension, dyn_size_ext = None, dimension
        self.name, self.kind = name or description or "unnamed", kind
        if dimension is not None and not hasattr(dimension, "__index__"):
            raise MeropeError(f"The size of the Dim {self.name!r} must be a whole number or None, not {dimension!r}")
        self.dimension = None if dimension is None else int(dimension)
        if dimension is None and dyn_size_ext is None:
            dyn_size_ext = Tensor("lengths", [] if kind is Dim.Types.Batch else [batch_dim], "int32")
        self.dyn_size_ext = dyn_size_ext
        """Of a dynamic Dim: the size for each sequence of the present batch."""
        self.vocab: Vocab | None = None

    def is_dynamic(self) -> bool:
        return self.dimension is None

    @property
    def dyn_size(self) -> Any:
        """The raw tensor of `dyn_size_ext`, if there is one."""
        return self.dyn_size_ext.raw_tensor if self.dyn_size_ext else None

    def get_size_tensor(self, device: object = None) -> "Tensor":
        if self.dyn_size_ext is None or self.dyn_size is None:
            raise MeropeError(f"{self} has no lengths. Make it with Dim(convert_to_tensor(lengths, dims=[batch_dim])).")
        return self.dyn_size_ext if device is None else self.dyn_size_ext.filled(self.dyn_size.to(device))

    def get_dim_value(self) -> int:
        """The size of the axis, padding included."""
        return int(self.get_size_tensor().raw_tensor.max()) if self.dimension is None else self.dimension

    def __add__(self, more: int) -> "Dim":
        """A longer static Dim, as for a vocabulary and a blank."""
        if self.dimension is None:
            raise MeropeError(f"{self} is dynamic, and nothing can be added to it. Make a new Dim from its lengths.")
        return Dim(self.dimension + more, name=f"{self.name}+{more}")

    def __repr__(self) -> str:
        return f"Dim({self.dimension}, name={self.name!r})"


class Tensor:
    """`raw_tensor` with a Dim for each axis. Without a `raw_tensor`, it is a template.

    A sparse tensor holds indices into `sparse_dim`, which is no axis of its own.
    """

    def __init__(
        self,
        name: str,
        dims: Sequence[Dim],
        dtype: str | None = None,
        *,
        sparse_dim: Dim | None = None,
        feature_dim: Dim | None = None,
        raw_tensor: Any = None,
    ) -> None:
        self.name, self.dims, self.dtype, self.sparse_dim = name, tuple(dims), dtype, sparse_dim
        is_feature = sparse_dim is None and self.dims and not self.dims[-1].is_dynamic()
        self.feature_dim = feature_dim or (self.dims[-1] if is_feature else None)
        self.raw_tensor = raw_tensor

    @property
    def dim(self) -> int | None:
        """The number of classes or of features."""
        last = self.sparse_dim or self.feature_dim
        return last.dimension if last else None

    @property
    def vocab(self) -> Vocab | None:
        last = self.sparse_dim or self.feature_dim
        return last.vocab if last else None

    @property
    def device(self) -> str:
        return str(self.raw_tensor.device)

    def mark_as_loss(self, name: str, **options: Any) -> None:
        _run_context().mark_as_loss(self, name, **options)

    def mark_as_output(self, name: str, *, shape: Sequence[Dim] | None = None) -> None:
        _run_context().mark_as_output(self, name, dims=shape)

    def mark_as_default_output(self, *, shape: Sequence[Dim] | None = None) -> None:
        self.mark_as_output("output", shape=shape)

    def within_lengths(self) -> Any:
        """A torch tensor of this one's shape, which is false on padding."""
        import torch

        def along(vector: Any, dim: Dim) -> Any:
            shape = [-1 if axis == self.dims.index(dim) else 1 for axis in range(len(self.dims))]
            return vector.to(values.device).reshape(shape)

        values = self.raw_tensor
        valid = torch.ones_like(values, dtype=torch.bool)
        for dim in self.dynamic_dims():
            positions = torch.arange(values.shape[self.dims.index(dim)])
            valid &= along(positions, dim) < along(dim.get_size_tensor().raw_tensor, batch_dim)
        return valid

    def get_time_dim_tag(self) -> Dim:
        if not (dynamic := self.dynamic_dims()):
            raise MeropeError(f"{self.name!r} has no time axis: its dims are {list(self.dims)}")
        return dynamic[0]

    def dynamic_dims(self) -> list[Dim]:
        """The axes along which sequences are padded."""
        return [dim for dim in self.dims if dim.is_dynamic() and dim is not batch_dim]

    def frame_shape(self) -> list[int]:
        """The sizes of the static axes."""
        return [dim.dimension for dim in self.dims if dim.dimension is not None]

    def filled(self, raw_tensor: Any, dims: Sequence[Dim] | None = None) -> "Tensor":
        """A copy of this template that holds `raw_tensor`."""
        dims = self.dims if dims is None else dims
        return Tensor(self.name, dims, self.dtype, sparse_dim=self.sparse_dim, raw_tensor=raw_tensor)

    def __repr__(self) -> str:
        return f"Tensor({self.name!r}, {list(self.dims)})"


batch_dim = Dim(name="batch", kind=Dim.Types.Batch)


def SpatialDim(description: str, dimension: int | None = None) -> Dim:
    """An axis such as time. Without a `dimension`, its size varies."""
    return Dim(dimension, name=description, kind=Dim.Types.Spatial)


def FeatureDim(description: str, dimension: int) -> Dim:
    """An axis of features or classes."""
    return Dim(dimension, name=description, kind=Dim.Types.Feature)


def reduce_sum(source: Tensor, *, axis: Dim | Sequence[Dim]) -> Tensor:
    """Padding does not count."""
    axes = [axis] if isinstance(axis, Dim) else axis
    if absent := [dim for dim in axes if dim not in source.dims]:
        raise MeropeError(f"{source} has no axis {absent[0]}")
    values = source.raw_tensor.masked_fill(~source.within_lengths(), 0)
    total = values.sum([source.dims.index(dim) for dim in axes])
    return convert_to_tensor(total, dims=[dim for dim in source.dims if dim not in axes], name=source.name)


def _run_context() -> Any:
    from runtime.frontend.context import get_run_ctx  # which imports this module

    return get_run_ctx()


def convert_to_tensor(
    value: Any, *, dims: Sequence[Dim] = (), sparse_dim: Dim | None = None, name: str = "raw"
) -> Tensor:
    """Name the axes of a torch tensor."""
    sizes = list(value.shape)
    if len(sizes) != len(dims) or any(dim.dimension not in (None, size) for dim, size in zip(dims, sizes, strict=True)):
        raise MeropeError(f"{name!r} has the shape {sizes}, which does not fit the dims {list(dims)}")
    return Tensor(name, dims, str(value.dtype).removeprefix("torch."), sparse_dim=sparse_dim, raw_tensor=value)
