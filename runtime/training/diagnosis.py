"""Finding where a loss stopped being finite."""

import torch
from torch import Tensor, nn

from runtime.data.batch import Batch
from runtime.data.speakers import speakers_of
from runtime.models.base import Model


def first_bad_module(model: Model, batch: Batch) -> str:
    """Run the batch again, and say where the first NaN or positive infinity appears."""
    for name, parameter in model.named_parameters():
        if not parameter.isfinite().all():
            return f"the parameter {name} is not finite"
    for key, values in batch.data.items():
        if _is_bad(values):
            return f"the input {key!r} is not finite"
    found: list[str] = []

    def watch(name: str, module: nn.Module) -> torch.utils.hooks.RemovableHandle:
        def hook(_module: nn.Module, _inputs: object, output: object) -> None:
            if not found and _is_bad(output):
                found.append(f"the first module with such output is {name} ({type(module).__name__})")

        return module.register_forward_hook(hook)

    handles = [watch(name, module) for name, module in model.named_modules() if name]
    try:
        with torch.no_grad(), speakers_of(batch):
            model.losses(batch)
    finally:
        for handle in handles:
            handle.remove()
    return found[0] if found else "every module's output is finite, so the cause lies in the loss itself"


def _is_bad(value: object) -> bool:
    """Negative infinity is not: masks and log-probabilities hold it."""
    if isinstance(value, list | tuple):
        return any(map(_is_bad, value))
    return isinstance(value, Tensor) and value.is_floating_point() and bool((value.isnan() | value.isposinf()).any())
