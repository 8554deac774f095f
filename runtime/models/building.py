"""From a model's spec to its module."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from runtime import specs
from runtime.data.tokenizer import Tokenizer, load_tokenizer
from runtime.formats.checkpoint import read_checkpoint
from runtime.models.functions import FunctionModel
from runtime.models.weights import load_weights, preload
from runtime.specs.functions import ConfigModel
from runtime.specs.models import ModelDef

_MODULES: dict[type[ModelDef], str] = {
    specs.Ctc: "runtime.models.families.ctc:Ctc",
    specs.Hmm: "runtime.models.families.hmm:Hmm",
    specs.Transducer: "runtime.models.families.transducer:Transducer",
    specs.Attention: "runtime.models.families.attention:Attention",
    specs.NeuralLm: "runtime.models.families.lm:NeuralLm",
    specs.PretrainedCtc: "runtime.models.pretrained.ctc:PretrainedCtc",
}
"""The class that is built with `(spec, num_classes)`. It is imported on demand, as some need an extra."""


def build_model(model_def: ModelDef | specs.Ref, tokenizer: Tokenizer, epoch: int = 1, step: int = 0) -> Any:
    """A fresh model with one class for each label, and a last one for the blank or the end of the sentence.

    Every model is a `torch.nn.Module` with `losses(batch)`. One that reads audio has a `sample_rate`.
    The functions of a config are told `epoch` and `step`.
    """
    if isinstance(model_def, ConfigModel):
        return FunctionModel(model_def, epoch, step)
    num_classes = len(tokenizer) + 1
    if isinstance(model_def, specs.Ref):
        model = model_def.build(num_classes=num_classes) if len(tokenizer) else model_def.build()
        if not isinstance(model, nn.Module) or not hasattr(model, "losses"):
            raise specs.SpecError(f"{model_def.target} must give a torch.nn.Module with a method losses(batch)")
        return model
    if not len(tokenizer):
        raise specs.SpecError(f"{type(model_def).__name__} needs a vocabulary")
    module, _, name = _MODULES[type(model_def)].partition(":")
    model_class = getattr(importlib.import_module(module), name)
    return model_class(model_def, tokenizer if getattr(model_class, "takes_tokenizer", False) else num_classes)


def load_model(
    model_def: ModelDef | specs.Ref,
    vocabulary: specs.Vocabulary | None,
    checkpoint: str | os.PathLike[str] | None,
    device: torch.device,
    extra_weights: Sequence[specs.Preload] = (),
) -> tuple[Any, Tokenizer]:
    """A trained model in evaluation mode, and its tokenizer."""
    tokenizer = load_tokenizer(vocabulary)
    stored = {} if checkpoint is None else read_checkpoint(checkpoint)
    last_step = max(stored.get("step") or 0, 1) - 1  # a checkpoint holds the number of the next
    model = build_model(model_def, tokenizer, stored.get("epoch") or 1, last_step)
    preloaded = {name for part in extra_weights for name in preload(model, part)}
    if checkpoint is not None:
        load_weights(model, stored, checkpoint, tokenizer, preloaded)
    elif model.state_dict().keys() - preloaded:
        raise specs.SpecError("There is no checkpoint to load. Set `load`, or train first so that `model` has one.")
    return model.to(device).eval(), tokenizer
