"""Using a model with nothing but its checkpoint, which carries its definition and its vocabulary."""

import os
from pathlib import Path

import torch

from runtime.errors import DataError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.text import FilePath
from runtime.models.base import Model
from runtime.models.building import build_model
from runtime.models.description import read_model_def
from runtime.models.initialization import to_be_loaded
from runtime.models.weights import load_weights
from runtime.text.tokenizer import Tokenizer
from runtime.training.selection import checkpoint_path, saved_epochs

_JOB_OUTPUTS = ("checkpoint.pt", "model/average.pt", "model.pt")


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


def load_standalone(file: FilePath, device: torch.device, trust_code: bool) -> tuple[Model, Tokenizer]:
    """The model in evaluation mode, and its tokenizer. Only with `trust_code` is a module that it names imported."""
    checkpoint = read_checkpoint(file)
    model_def = read_model_def(checkpoint, file, trust_code)
    tokenizer = (
        Tokenizer.from_state(checkpoint["tokenizer"]) if "tokenizer" in checkpoint else Tokenizer.from_labels([])
    )
    with to_be_loaded():
        model = build_model(model_def, tokenizer)
    load_weights(model, checkpoint, file, tokenizer)
    model.trained_seconds = checkpoint.get("trained_seconds")
    return model.to(device).eval(), tokenizer
