"""From a model's spec to its module."""

import inspect
import os
from collections.abc import Sequence

import torch
from torch import nn

from runtime import specs
from runtime.formats.checkpoint import read_checkpoint
from runtime.models.base import Model
from runtime.models.initialization import to_be_loaded
from runtime.models.weights import load_weights, preload
from runtime.parts import construct
from runtime.specs._kinds import as_recorded
from runtime.specs.ref import code_of, import_target
from runtime.text.tokenizer import Tokenizer, load_tokenizer

_PLAIN_MODULE = "runtime.models.families.plain:PlainModule"


def build_model(model_def: specs.ModelDef | specs.Ref, tokenizer: Tokenizer, epoch: int = 1, step: int = 0) -> Model:
    """A fresh model. One that names `epoch` or `step` among its arguments is told how far its training has come."""
    offered = {"tokenizer": tokenizer, "epoch": epoch, "step": step}
    if isinstance(model_def, specs.Ref):
        module = construct(model_def, _for_target(model_def, tokenizer), {})
    elif model_def.needs_vocabulary and not len(tokenizer):
        raise specs.SpecError(f"{type(model_def).__name__} needs a vocabulary")
    else:
        module = construct(model_def, {"tokenizer": offered.pop("tokenizer")}, offered)
    if isinstance(module, Model):
        return module
    if not isinstance(module, nn.Module) or not hasattr(module, "losses"):
        raise specs.SpecError(f"{code_of(model_def)} must give a torch.nn.Module with a method losses(batch)")
    return import_target(_PLAIN_MODULE)(module, tokenizer)


def _for_target(ref: specs.Ref, tokenizer: Tokenizer) -> dict[str, object]:
    """One class for each label, and a last one for the blank or the end, unless the tokenizer is all that it asks.

    An argument `tokenizer` that has a value already, from the Ref or as its default, is the user's own.
    """
    parameters = inspect.signature(import_target(ref.target)).parameters
    own = parameters.get("tokenizer")
    supplied: dict[str, object] = {}
    if own is not None and "tokenizer" not in ref.options and (own.default is own.empty or own.default is None):
        supplied["tokenizer"] = tokenizer
    if len(tokenizer) and ("num_classes" in parameters or not supplied):
        supplied["num_classes"] = len(tokenizer) + 1
    return supplied


def load_model(
    model_def: specs.ModelDef | specs.Ref,
    vocabulary: specs.Vocabulary | None,
    checkpoint: str | os.PathLike[str] | None,
    device: torch.device,
    extra_weights: Sequence[specs.Preload] = (),
) -> tuple[Model, Tokenizer]:
    """A trained model in evaluation mode, and its tokenizer."""
    tokenizer = load_tokenizer(vocabulary)
    stored = {} if checkpoint is None else read_checkpoint(checkpoint)
    if "model_def" in stored:
        model_def = as_recorded(model_def, stored.get("kinds"), str(checkpoint))
    last_step = max(stored.get("step") or 0, 1) - 1  # a checkpoint holds the number of the next
    with to_be_loaded():
        model = build_model(model_def, tokenizer, stored.get("epoch") or 1, last_step)
    preloaded = {name for part in extra_weights for name in preload(model, part)}
    if checkpoint is not None:
        load_weights(model, stored, checkpoint, tokenizer, preloaded)
    elif model.needs_checkpoint and model.state_dict().keys() - preloaded:
        raise specs.SpecError("There is no checkpoint to load. Set `load`, or train first so that `model` has one.")
    model.trained_seconds = stored.get("trained_seconds")
    return model.to(device).eval(), tokenizer


def load_trained_model(model: specs.TrainedModel, device: torch.device | str = "cpu") -> tuple[Model, Tokenizer]:
    """The model in evaluation mode, and its tokenizer, which has `labels`, `encode(text)` and `decode(indices)`."""
    return load_model(model.model_def, model.vocabulary, model.checkpoint, torch.device(device))
