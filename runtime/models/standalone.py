"""Using a model with nothing but its checkpoint, which carries its definition and its vocabulary."""

import ast
import os
import sys
from pathlib import Path
from typing import Any

import torch

from runtime import specs
from runtime.data.tokenizer import Tokenizer
from runtime.errors import DataError, MeropeError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.text import FilePath
from runtime.models.building import build_model
from runtime.models.weights import load_weights
from runtime.specs._base import Spec, walk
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


def load_standalone(file: FilePath, device: torch.device, trust_code: bool) -> tuple[Any, Tokenizer]:
    """The model in evaluation mode, and its tokenizer. Only with `trust_code` is a module that it names imported."""
    checkpoint = read_checkpoint(file)
    if not isinstance(checkpoint.get("model_def"), str):
        raise DataError(
            f"{file} does not say what model it is of: it comes from RETURNN, or from a config's get_model. "
            "Use it through that config, with merope run."
        )
    model_def = parse_model_def(checkpoint["model_def"], file)
    if refs := [part.target for part in walk(model_def) if isinstance(part, specs.Ref)]:
        if not trust_code:
            raise MeropeError(
                f"{file} would call {', '.join(refs)}. If you trust it, add --trust-code, and run this in the folder "
                "from which that code is imported."
            )
        sys.path.append(os.getcwd())
    tokenizer = (
        Tokenizer.from_state(checkpoint["tokenizer"]) if "tokenizer" in checkpoint else Tokenizer.from_labels([])
    )
    model = build_model(model_def, tokenizer)
    load_weights(model, checkpoint, file, tokenizer)
    return model.to(device).eval(), tokenizer


def parse_model_def(text: str, source: FilePath) -> specs.ModelDef | specs.Ref:
    """The inverse of rendering. Nothing is executed: the text may hold only literals and our own specs."""
    try:
        model_def = _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise DataError(f"{source}: its model_def cannot be read ({error}). Is it from a newer Merope?") from None
    if not isinstance(model_def, specs.ModelDef | specs.Ref):
        raise DataError(f"{source}: its model_def is no model")
    return model_def


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            cls: Any = float if name == "float" else getattr(specs, name) if name in specs.__all__ else None
            if cls is None or not (cls is float or issubclass(cls, Spec)):
                raise ValueError(f"{name} is no spec")
            options: dict[str, Any] = {}
            for keyword in node.keywords:
                options |= {keyword.arg: _value(keyword.value)} if keyword.arg else _value(keyword.value)
            return cls(*map(_value, node.args), **options)
        case ast.List():
            return list(map(_value, node.elts))
        case ast.Tuple():
            return tuple(map(_value, node.elts))
        case ast.Dict():
            return {_value(key): _value(item) for key, item in zip(node.keys, node.values, strict=True) if key}
    return ast.literal_eval(node)
