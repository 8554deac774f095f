"""The optimisers that a config names as `{"class": "radam", ...}`."""

import torch

from runtime.errors import suggestion
from runtime.specs import SpecError
from runtime.specs.functions import TorchOptimizer
from runtime.training.protocols import Optimizer, ParameterGroups


def torch_optimizer(spec: TorchOptimizer, params: ParameterGroups) -> Optimizer:
    classes = {name.lower(): cls for name, cls in vars(torch.optim).items() if isinstance(cls, type)}
    del classes["optimizer"], classes["lbfgs"]  # the base class, and one that needs a closure
    if (name := spec.name.lower()) not in classes:
        raise SpecError(f"There is no optimizer {spec.name!r}. {suggestion(name, classes)}")
    try:
        return classes[name](params, **spec.options)
    except (TypeError, ValueError) as error:
        raise SpecError(f"The optimizer {spec.name}: {error}") from None
