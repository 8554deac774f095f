"""Which parameters are trained, and which activations are recomputed."""

import fnmatch
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from runtime import specs
from runtime.errors import abridged
from runtime.formats.lora import plain_name

Value = TypeVar("Value", int, float)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """A weight keeps its name when LoRA wraps its layer."""
    return any(fnmatch.fnmatchcase(plain_name(name), pattern) for pattern in patterns)


def matching(names: Collection[str], patterns: Collection[str], option: str, sort: str = "parameter") -> list[str]:
    """Those of `names` that match. A pattern that matches none is a mistake."""
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in names):
            raise specs.SpecError(f"{option}: {pattern!r} matches no {sort}. They are {abridged(names)}.")
    return [name for name in names if matches(name, patterns)]


def freeze(model: nn.Module, patterns: Sequence[str]) -> None:
    parameters = dict(model.named_parameters())
    for name in matching(parameters, patterns, "freeze"):
        parameters[name].requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise specs.SpecError("The model has no parameter left to train")


def values_by_parameter(model: nn.Module, by_pattern: Mapping[str, Value], option: str) -> dict[Tensor, list[Value]]:
    """For each parameter that is trained, the values of the patterns that match it, in rising order."""
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    matching(trained, by_pattern, option, "parameter that is trained")
    return {
        parameter: sorted(value for pattern, value in by_pattern.items() if matches(name, [pattern]))
        for name, parameter in trained.items()
    }


class FirstUpdates:
    """Freezes parameters for their first updates. They then get no gradient, so no decay and no moments either."""

    def __init__(self, model: nn.Module, updates: Mapping[str, int]) -> None:
        waits = values_by_parameter(model, updates, "freeze_updates")
        self._waits = {parameter: max(counts) for parameter, counts in waits.items() if any(counts)}
        if len(self._waits) == len(waits):
            raise specs.SpecError("freeze_updates leaves no parameter to train in the first update")

    def prepare(self, updates_made: int) -> None:
        for parameter, wait in self._waits.items():
            parameter.requires_grad_(updates_made >= wait)


def recompute_blocks(module: nn.Module) -> None:
    """Activation checkpointing for each LSTM and each member of an outermost ModuleList."""
    for child in module.children():
        if isinstance(child, nn.RNNBase) or isinstance(module, nn.ModuleList):
            child.forward = functools.partial(_recomputed, child.forward)
        else:
            recompute_blocks(child)


def _recomputed(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if torch.cuda.is_initialized():
        # cuDNN's LSTM seeds its dropout anew whenever the generator's state is set, as it is for the second pass.
        torch.cuda.set_rng_state(torch.cuda.get_rng_state())
    return checkpoint(forward, *arguments, use_reentrant=False, **options)
