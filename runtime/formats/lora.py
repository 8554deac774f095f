"""Checkpoints of a training with LoRA. They hold what was trained, and name a base checkpoint for the rest.

The weights have peft's names: `NAME.lora_A.default.weight` and `NAME.lora_B.default.weight` are the factors of what is
added to `NAME.weight`, and that layer's own weights are under `NAME.base_layer`.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runtime.errors import DataError
from runtime.formats.atomic import link_file
from runtime.formats.text import FilePath

if TYPE_CHECKING:
    from torch import Tensor

KEY = "lora"
BASE_SUFFIX = ".base.pt"
_DOWN, _UP = ".lora_A.default.weight", ".lora_B.default.weight"


def describe_base(base: Path, scale: float) -> dict[str, Any]:
    """The entry KEY of a checkpoint."""
    return {"base": str(base.absolute()), "sha256": _digest(base), "scale": scale}


def find_base(entry: Mapping[str, Any], checkpoint: FilePath) -> Path:
    """Beside the checkpoint, or else where it was in the training."""
    recorded = Path(entry["base"])
    for file in _candidates(recorded, Path(checkpoint)):
        if file.is_file() and _digest(file) == entry["sha256"]:
            return file
    raise DataError(
        f"{checkpoint} holds only what LoRA has trained, and the rest, {recorded}, is missing or has changed. "
        f"Put that training's {recorded.name} beside it."
    )


def merged(base: Mapping[str, "Tensor"], trained: Mapping[str, "Tensor"], scale: float) -> dict[str, "Tensor"]:
    """The weights of a model without adapters that computes the same."""
    whole = {plain_name(name): tensor for name, tensor in trained.items() if not name.endswith((_DOWN, _UP))}
    weights = {**base, **whole}
    for layer in (name.removesuffix(_DOWN) for name in trained if name.endswith(_DOWN)):
        weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + scale * trained[layer + _UP] @ trained[layer + _DOWN]
    return weights


def plain_name(name: str) -> str:
    """What a weight is called in the model without adapters."""
    return name.replace(".base_layer.", ".")


def link_checkpoint(source: FilePath, path: FilePath) -> None:
    """With its base, if it has one, so that the link outlives the training's folder."""
    for base in Path(os.path.realpath(source)).parent.glob(f"*{BASE_SUFFIX}"):
        link_file(base, Path(path).with_name(base.name))
    link_file(source, path)


def _candidates(recorded: Path, checkpoint: Path) -> Iterator[Path]:
    yield checkpoint.with_name(recorded.name)
    yield checkpoint.resolve().with_name(recorded.name)
    yield recorded


def _digest(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
