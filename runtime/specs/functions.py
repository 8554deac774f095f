"""What only a config written by hand can hold. No job takes these: code enters a graph as a Ref."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from typing import Any

from runtime.specs.models import Ability, ModelDef
from runtime.specs.training import Optimizer


class ConfigModel(ModelDef, kind="config-model/1", builds="runtime.returnn.model:FunctionModel"):
    """A model that the functions of a config build and run."""

    get_model: Callable[..., Any]
    train_step: Callable[..., Any] | None = None
    forward_step: Callable[..., Any] | None = None
    extern_data: Mapping[str, object]
    """A `runtime.frontend.Tensor` without values for each key of the data."""
    model_outputs: Mapping[str, object] = dataclasses.field(default_factory=dict)

    needs_vocabulary = False

    def abilities(self) -> Set[Ability]:
        return {"outputs", "export"}


class TorchOptimizer(Optimizer, kind="torch-optimizer/1", builds="runtime.returnn.optimizers:torch_optimizer"):
    """Any class of `torch.optim`."""

    name: str
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
