"""LoRA (Hu et al., 2021) through peft: large layers stay as they are, and a product of two thin matrices is added."""

import re
from typing import Any

from torch import Tensor, nn

from runtime import specs
from runtime.extras import import_extra
from runtime.models.base import Model
from runtime.training.buffers import saved_buffers
from runtime.training.parameters import matches, matching


def add_adapters(model: Model, spec: specs.Lora) -> None:
    """Adapt the chosen linear layers of the model's backbone, and freeze its other weights."""
    peft = import_extra("peft", "lora")
    linear = [name for name, x in model.named_modules() if isinstance(x, nn.Linear) and matches(name, model.backbone)]
    layers = matching(linear, spec.modules, "Lora.modules", "linear layer of the backbone")
    weights = dict(model.named_parameters())
    exempt = set(matching(weights, spec.also_train, "Lora.also_train"))
    stays_trained = [
        weight
        for name, weight in weights.items()
        if weight.requires_grad and (name in exempt or not matches(name, model.backbone))
    ]
    _refuse_shared(model, layers)

    targets = "|".join(map(re.escape, layers))
    config = peft.LoraConfig(r=spec.rank, lora_alpha=spec.alpha, lora_dropout=spec.dropout, target_modules=targets)
    peft.inject_adapter_in_model(config, model.unwrapped())  # freezes all but the adapters
    for weight in stays_trained:
        weight.requires_grad_(True)
    _adapt_weight_attributes(model, peft.tuners.lora.Linear)


def changing_weights(model: Model) -> list[str]:
    """The names of all in the state dict that a training can change."""
    buffers, state = set(saved_buffers(model)), model.state_dict(keep_vars=True)
    return [name for name, x in state.items() if name in buffers or not isinstance(x, Tensor) or x.requires_grad]


def _refuse_shared(model: Model, layers: list[str]) -> None:
    """Merging the adapter would change the other user of the weight too."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    for layer in layers:
        own = weights.get(f"{layer}.weight")
        if own is None or sum(weight is own for weight in weights.values()) > 1:
            raise specs.SpecError(f"The weight of {layer} is shared or computed. Leave it out of Lora.modules.")


def _adapt_weight_attributes(model: Model, adapted_class: Any) -> None:
    """Some attention layers, such as WavLM's, read `layer.weight` and never call the layer. peft would give them the
    frozen weight, and their adapters would silently learn nothing."""

    class AdaptedLinear(adapted_class):
        @property
        def weight(self) -> Tensor:
            return self.get_base_layer().weight + self.get_delta_weight("default")

    for module in model.modules():
        if isinstance(module, adapted_class):
            module.__class__ = AdaptedLinear
