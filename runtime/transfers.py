"""Between the host and a GPU. Each wait for a GPU leaves it idle until new work is launched, so waits are shared."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def to_host(values: T) -> T:
    """`values`, in any tuples, lists and dicts, with all tensors on the CPU, after one wait for their GPU."""
    gpus = set()

    def copy(tensor: Tensor) -> Tensor:
        if not tensor.is_cuda:
            return tensor.cpu()
        gpus.add(tensor.device)
        return tensor.detach().to("cpu", non_blocking=True)

    copies = _each_tensor(copy, values)
    for gpu in gpus:
        torch.cuda.current_stream(gpu).synchronize()
    return copies


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """On the way to a GPU this does not wait for its earlier work, as a plain `to` does."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def _each_tensor(function: Callable[[Tensor], Tensor], values: Any) -> Any:
    match values:
        case Tensor():
            return function(values)
        case dict():
            return {key: _each_tensor(function, value) for key, value in values.items()}
        case tuple() | list():
            return getattr(values, "_make", type(values))([_each_tensor(function, value) for value in values])
    return values
