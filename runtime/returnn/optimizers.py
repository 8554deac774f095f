"""The optimisers that a config names as `{"class": "radam", ...}`."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from runtime.errors import suggestion
from runtime.models.base import Model
from runtime.parts import call_with
from runtime.returnn.imports import is_installed
from runtime.returnn.specs import ReturnnOptimizer
from runtime.specs import SpecError
from runtime.specs.functions import TorchOptimizer
from runtime.training.protocols import Optimizer, ParameterGroups


def torch_optimizer(spec: TorchOptimizer, params: ParameterGroups) -> Optimizer:
    return _built(_class(spec.name), params, dict(spec.options))


def their_optimizer(spec: ReturnnOptimizer, params: ParameterGroups, model: Model) -> Optimizer:
    cls, network = _class(spec.name), model.unwrapped()
    options: dict[str, Any] = dict(spec.options)
    spared = options.pop("weight_decay_modules_blacklist", None)
    is_decayed = options.pop("weight_decay_custom_include_check", None)
    if (custom := options.pop("param_groups_custom", None)) is not None:
        given = {"model": network, "rf_model": _rf_module(network), "optimizer_class": cls, "optimizer_opts": options}
        groups = [dict(group) for group in call_with(custom, **given)]
        groups = [group | {"lr_scale": group.pop("learning_rate_multiplier", 1.0)} for group in groups]
    elif spec.decays_all or not options.get("weight_decay"):
        groups = [{"params": list(network.parameters())}]
    else:
        groups = _by_decay(network, spared, is_decayed)
    if cls in (torch.optim.Adam, torch.optim.AdamW) and "foreach" not in options:
        options.setdefault("fused", True)
    return _built(cls, groups, options)


def _class(name: Any) -> Any:
    """One of `torch.optim`, or any by its full name or by itself."""
    if not isinstance(name, str):
        return name
    if "." in (name := name.removeprefix("torch.optim.")):
        return _named(name)
    classes = {name.lower(): cls for name, cls in vars(torch.optim).items() if isinstance(cls, type)}
    del classes["optimizer"], classes["lbfgs"]  # the base class, and one that needs a closure
    if name.lower() not in classes:
        raise SpecError(f"There is no optimizer {name!r}. {suggestion(name.lower(), classes)}")
    return classes[name.lower()]


def _named(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"returnn.frontend{name[2:]}" if name.startswith("rf.") else name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SpecError(f"The optimizer names {name}: {error}") from None


def _built(cls: Any, groups: ParameterGroups, options: dict[str, Any]) -> Optimizer:
    """The trainer sets the rate before each update, but some classes demand one."""
    make = cls if cls.__module__.startswith("torch.optim") else functools.partial(cls, lr=1.0)
    try:
        return make(groups, **options)
    except (TypeError, ValueError) as error:
        raise SpecError(f"The optimizer {getattr(cls, '__name__', cls)}: {error}") from None


def _by_decay(network: nn.Module, spared: Any, is_decayed: Callable[..., bool | None] | None) -> ParameterGroups:
    """RETURNN spares whatever is called a bias, and the parameters of the `spared` classes."""
    spared = (nn.LayerNorm, nn.Embedding) if spared is None else spared
    classes = tuple(_named(cls) if isinstance(cls, str) else cls for cls in spared)
    decisions: dict[nn.Parameter, bool] = {}
    for module in network.modules():
        theirs = _rf_module(module)
        for name, parameter in module.named_parameters(recurse=False):
            given = {"module": module, "rf_module": theirs, "full_param_name": name, "param": parameter}
            decision = None if is_decayed is None else call_with(is_decayed, **given)
            if decision is None:
                decision = not (name.endswith("bias") or isinstance(module, classes) or isinstance(theirs, classes))
            decisions.setdefault(parameter, decision)
    groups: ParameterGroups = [
        {"params": [parameter for parameter, decays in decisions.items() if decays]},
        {"params": [parameter for parameter, decays in decisions.items() if not decays], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def _rf_module(module: nn.Module) -> object:
    if not is_installed("returnn.frontend"):
        return None
    from returnn.torch.frontend.bridge import wrapped_pt_module_to_rf_module

    return wrapped_pt_module_to_rf_module(module)
