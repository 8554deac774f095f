"""Building an optimiser, stepping it, and carrying its state over an interruption."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from runtime import specs
from runtime.errors import MeropeError, abridged
from runtime.parts import build_part
from runtime.specs.ref import code_of
from runtime.training.parameters import values_by_parameter
from runtime.training.protocols import Optimizer, ParameterGroups

OptimizerSpec = specs.Optimizer | specs.Ref


def adamw(spec: specs.AdamW, params: ParameterGroups) -> Optimizer:
    return torch.optim.AdamW(params, betas=spec.betas, eps=spec.eps, weight_decay=spec.weight_decay, fused=True)


def sgd(spec: specs.Sgd, params: ParameterGroups) -> Optimizer:
    return torch.optim.SGD(params, momentum=spec.momentum, weight_decay=spec.weight_decay)


def build_optimizer(spec: OptimizerSpec, model: nn.Module, rate_scales: Mapping[str, float] | None = None) -> Optimizer:
    scales = {
        x: math.prod(factors) for x, factors in values_by_parameter(model, rate_scales or {}, "rate_scales").items()
    }
    optimizer = build_part(spec, Optimizer, {"params": _by_scale(_parameter_groups(model), scales)}, {"model": model})
    unscaled = (x for group in optimizer.param_groups if "lr_scale" not in group for x in group["params"])
    if any(scales.get(parameter, 1) != 1 for parameter in unscaled):
        raise specs.SpecError(
            f'{code_of(spec)} makes its own groups, so rate_scales would not reach them. Give them an "lr_scale".'
        )
    held = set(_parameter_names(optimizer, model))
    if left_out := [name for name, weight in model.named_parameters() if weight.requires_grad and name not in held]:
        raise specs.SpecError(
            f"{code_of(spec)} has no group for {abridged(left_out)}. Add one, or list them in Training.freeze."
        )
    return optimizer


def set_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get("lr_scale", 1.0)


def optimizer_state(optimizer: Optimizer, spec: OptimizerSpec, model: nn.Module) -> dict[str, Any]:
    """With the keys of RETURNN's optimiser files."""
    return {
        "optimizer": optimizer.state_dict(),
        "optimizer_class_name": type(optimizer).__name__,
        "optimizer_spec": repr(spec),
        "param_names": _parameter_names(optimizer, model),
    }


def restore_optimizer(optimizer: Optimizer, spec: OptimizerSpec, model: nn.Module, stored: Mapping[str, Any]) -> None:
    """An unchanged optimiser gets its whole state back, also what it keeps in its groups or beside them.

    If its options or the trained parameters have changed, the moments are taken over by parameter name, and options
    such as the weight decay stay those of the config.
    """
    if "param_groups" in stored:  # a bare state dict, as MiniReturnn saves it
        optimizer.load_state_dict({key: stored[key] for key in ("state", "param_groups")})
        return
    own = optimizer_state(optimizer, spec, model)
    if all(stored.get(key) == own[key] for key in ("optimizer_class_name", "optimizer_spec", "param_names")):
        optimizer.load_state_dict(stored["optimizer"])
        return
    stored_class = stored["optimizer_class_name"]
    if stored_class.rpartition(".")[2] != own["optimizer_class_name"] or "state" not in stored["optimizer"]:
        raise MeropeError(
            f"The checkpoints were trained with {stored_class}, and cannot be resumed with {spec!r}. "
            "Give the new training a `model` prefix of its own."
        )
    indices = {name: index for index, name in enumerate(own["param_names"])}
    state = {}
    for key, value in stored["optimizer"]["state"].items():
        if not isinstance(key, int):  # it belongs to no parameter
            state[key] = value
        elif (name := stored["param_names"][key]) in indices:
            state[indices[name]] = value
    optimizer.load_state_dict({**stored["optimizer"], "param_groups": own["optimizer"]["param_groups"], "state": state})


def _parameter_groups(model: nn.Module) -> ParameterGroups:
    """Weight decay spares biases, norms and embeddings."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    decayed = {parameter for parameter in trained if parameter.dim() > 1 and parameter not in embeddings}
    groups: ParameterGroups = [
        {"params": [parameter for parameter in trained if parameter in decayed]},
        {"params": [parameter for parameter in trained if parameter not in decayed], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def _by_scale(groups: ParameterGroups, scales: Mapping[torch.Tensor, float]) -> ParameterGroups:
    """Each group, split by the factor of its parameters' learning rate."""
    split = []
    for group in groups:
        for scale in dict.fromkeys(scales[parameter] for parameter in group["params"]):
            part = {**group, "params": [parameter for parameter in group["params"] if scales[parameter] == scale]}
            split.append(part if scale == 1 else {**part, "lr_scale": scale})
    return split


def _parameter_names(optimizer: Optimizer, model: nn.Module) -> list[str]:
    """In the order in which a state dict numbers them."""
    names = {parameter: name for name, parameter in model.named_parameters()}
    return [names.get(parameter, "") for group in optimizer.param_groups for parameter in group["params"]]
