"""Computing with fewer bits. Weights stay in float32."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

HALF = (torch.bfloat16, torch.float16)


@contextlib.contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """For a forward pass in the `precision` of a Training or a Search."""
    is_half = precision in ("bfloat16", "float16")
    autocast = torch.autocast(device.type, getattr(torch, precision)) if is_half else contextlib.nullcontext()
    with autocast, products_in(precision, device):
        yield


@contextlib.contextmanager
def products_in(precision: str, device: torch.device) -> Iterator[None]:
    """The part of that which holds for a backward pass too: with "tf32", a GPU multiplies on its tensor cores."""
    if precision != "tf32" or device.type != "cuda":
        yield
        return
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None


@contextlib.contextmanager
def weights_cast_together(block: nn.Module, device: torch.device) -> Iterator[None]:
    """The linear layers and convolutions of `block` hold their weights in autocast's type, for one pass on a GPU.

    Autocast gives the same numbers, but launches a kernel for each weight and another for its gradient.
    """
    dtype = autocast_dtype(device) if device.type == "cuda" and torch.is_grad_enabled() else None
    layers = [each for each in block.modules() if type(each) in (nn.Linear, nn.Conv1d)] if dtype else []
    places: list[tuple[dict[str, Any], str, Tensor]] = [
        (layer._parameters, name, weight)
        for layer in layers
        for name, weight in layer._parameters.items()
        if weight is not None and weight.requires_grad and weight.dtype == torch.float32
    ]
    copies = _Cast.apply(dtype, *(weight for _, _, weight in places)) if places else ()
    try:
        for (parameters, name, _), copy in zip(places, copies, strict=True):
            parameters[name] = copy
        yield
    finally:
        for parameters, name, weight in places:
            parameters[name] = weight


class _Cast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, *weights: Tensor) -> tuple[Tensor, ...]:
        return _copies(weights, dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_copies(gradients, torch.float32)


def _copies(tensors: tuple[Tensor, ...], dtype: torch.dtype) -> tuple[Tensor, ...]:
    copies = tuple(torch.empty_like(tensor, dtype=dtype) for tensor in tensors)
    torch._foreach_copy_(copies, tensors)
    return copies
