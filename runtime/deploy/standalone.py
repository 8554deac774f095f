"""Using a model with nothing but its checkpoint, which carries its definition and its vocabulary."""

import logging
import os
from pathlib import Path
from typing import Any

import torch

from runtime.deploy.carrying import find_files
from runtime.deploy.model_folder import Source
from runtime.errors import DataError, MeropeError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.text import FilePath
from runtime.models.base import Model
from runtime.models.building import build_model
from runtime.models.description import ModelDef, read_model_def
from runtime.models.initialization import to_be_loaded
from runtime.models.weights import load_weights
from runtime.parts import construct
from runtime.specs import HuggingFace
from runtime.specs._base import field_values
from runtime.text.tokenizer import Tokenizer
from runtime.training.selection import checkpoint_path, saved_epochs

log = logging.getLogger(__name__)

_JOB_OUTPUTS = ("checkpoint.pt", "model/average.pt", "model.pt", "model.safetensors", "model/model.safetensors")


def find_checkpoint(path: FilePath) -> Path:
    """The file itself, the checkpoint that a job has put out, or the last epoch of a training."""
    if not os.path.isdir(path):
        return Path(path)
    for folder in (Path(path), Path(path, "output")):
        if found := next((folder / name for name in _JOB_OUTPUTS if (folder / name).is_file()), None):
            return found
        for models in (folder / "models", folder):
            prefixes = {models / file.name.rsplit(".", 2)[0] for file in models.glob("*.[0-9][0-9][0-9]*.pt")}
            trainings = [prefix for prefix in prefixes if saved_epochs(prefix)]
            if len(trainings) > 1:
                raise DataError(f"{models} holds the checkpoints of several trainings. Name one file.")
            if trainings:
                return checkpoint_path(trainings[0], saved_epochs(trainings[0])[-1])
    raise DataError(f"{path} holds no checkpoint. Name one, or the output folder of a job that makes a model.")


def choose_weights(source: Source) -> Source:
    """What the tools load for `source`. The log names it, since a folder may hold many checkpoints."""
    chosen = source if isinstance(source, HuggingFace) else find_checkpoint(source)
    log.info("Loading %s", _name(chosen))
    return chosen


def read_standalone(source: FilePath | HuggingFace, trust_code: bool) -> tuple[dict[str, Any], ModelDef, Tokenizer]:
    """Only with `trust_code` is a module imported that the checkpoint names."""
    if isinstance(source, HuggingFace):
        return construct(source, {}, {})
    checkpoint = read_checkpoint(source)
    model_def = read_model_def(checkpoint, source, trust_code)
    if Path(source).suffix == ".safetensors":  # of a model folder, which holds all that it names
        model_def = find_files(model_def, Path(source).parent)
    tokenizer = (
        Tokenizer.from_state(checkpoint["tokenizer"]) if "tokenizer" in checkpoint else Tokenizer.from_labels([])
    )
    return checkpoint, model_def, tokenizer


def load_standalone(
    source: FilePath | HuggingFace, device: torch.device, trust_code: bool, language: str | None = None
) -> tuple[Model, Tokenizer]:
    """The model in evaluation mode, and its tokenizer."""
    checkpoint, model_def, tokenizer = read_standalone(source, trust_code)
    if language is not None:
        if "language" not in field_values(model_def):
            raise MeropeError(f"Only Whisper takes a language, and this is a {type(model_def).__name__}. Leave it out.")
        model_def = model_def.replace(language=language)
    with to_be_loaded():
        model = build_model(model_def, tokenizer)
    load_weights(model, checkpoint, _name(source), tokenizer)
    model.trained_seconds = checkpoint.get("trained_seconds")
    return model.to(device).eval(), tokenizer


def _name(source: FilePath | HuggingFace) -> str:
    return str((source.name or source.folder) if isinstance(source, HuggingFace) else source)
