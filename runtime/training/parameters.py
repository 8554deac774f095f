"""Which parameters are trained, and which activations are recomputed."""

import fnmatch
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from runtime import specs
from runtime.errors import abridged


def freeze(model: nn.Module, patterns: Sequence[str]) -> None:
    parameters = dict(model.named_parameters())
    for pattern in patterns:
        names = [name for name in parameters if fnmatch.fnmatchcase(name, pattern)]
        if not names:
            raise specs.SpecError(f"freeze: {pattern!r} matches no parameter. They are {abridged(parameters)}.")
        for name in names:
            parameters[name].requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise specs.SpecError("The model has no parameter left to train")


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
