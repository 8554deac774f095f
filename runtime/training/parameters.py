"""Which parameters are trained, and by which optimiser."""

import fnmatch
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from runtime import specs
from runtime.errors import abridged, suggestion
from runtime.specs.functions import TorchOptimizer
from runtime.specs.training import Optimizer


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


def build_optimizer(spec: Optimizer, model: nn.Module) -> torch.optim.Optimizer:
    """The learning rate is set before each update."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    trained = [(name, parameter) for name, parameter in model.named_parameters() if parameter.requires_grad]
    decayed = {name for name, parameter in trained if parameter.dim() > 1 and parameter not in embeddings}
    groups: list[dict[str, Any]] = [
        {"params": [entry for entry in trained if entry[0] in decayed]},
        {"params": [entry for entry in trained if entry[0] not in decayed], "weight_decay": 0.0},
    ]
    groups = [group for group in groups if group["params"]]
    match spec:
        case specs.AdamW():
            return torch.optim.AdamW(groups, betas=spec.betas, eps=spec.eps, weight_decay=spec.weight_decay, fused=True)
        case specs.Sgd():
            return torch.optim.SGD(groups, momentum=spec.momentum, weight_decay=spec.weight_decay)
        case TorchOptimizer():
            return _torch_optimizer(spec, groups)
    raise NotImplementedError(type(spec).__name__)


def _torch_optimizer(spec: TorchOptimizer, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    classes = {name.lower(): cls for name, cls in vars(torch.optim).items() if isinstance(cls, type)}
    del classes["optimizer"], classes["lbfgs"]  # the base class, and one that needs a closure
    if (name := spec.name.lower()) not in classes:
        raise specs.SpecError(f"There is no optimizer {spec.name!r}. {suggestion(name, classes)}")
    try:
        return classes[name](groups, **spec.options)
    except (TypeError, ValueError) as error:
        raise specs.SpecError(f"The optimizer {spec.name}: {error}") from None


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
