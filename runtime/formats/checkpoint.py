"""Checkpoints, in RETURNN's layout: a dict with `model`, `epoch` and `step`. They load with `weights_only`."""

import json
import os
import pickle
import zipfile
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch

from runtime.errors import DataError, abridged
from runtime.formats import lora
from runtime.formats.atomic import atomic_path
from runtime.formats.signatures import refuse_lfs_pointer
from runtime.formats.versions import check_version

FORMAT_VERSION = 1
_VERSION_KEY = "merope_format_version"
_SAFETENSORS, _DESCRIPTION_KEY = ".safetensors", "merope"
_DESCRIBING = ("kinds", "spec_classes", "tokenizer")  # other containers hold a trainer's state, or local paths


def write_checkpoint(path: str | os.PathLike[str], content: Mapping[str, Any]) -> None:
    with atomic_path(path) as partial, open(partial, "wb") as stream:
        torch.save({**content, _VERSION_KEY: FORMAT_VERSION}, stream)


def write_safetensors(path: str | os.PathLike[str], checkpoint: Mapping[str, Any]) -> None:
    """The weights, and in the header what describes the model. Tied weights are stored once."""
    description = {
        key: value for key, value in checkpoint.items() if key in _DESCRIBING or isinstance(value, str | int | float)
    }
    tensors, tied, owners = {}, {}, dict[object, str]()
    for name, tensor in checkpoint["model"].items():
        if not isinstance(tensor, torch.Tensor):
            raise DataError(f"The model's state {name!r} is no tensor, which safetensors needs. Keep it in a buffer.")
        owner = owners.setdefault((tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype), name)
        if owner == name:
            tensors[name] = tensor.clone(memory_format=torch.contiguous_format)
        else:
            tied[name] = owner
    header = json.dumps({**description, "tied": tied, _VERSION_KEY: FORMAT_VERSION})
    with atomic_path(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        safetensors.torch.save_file(tensors, partial, {"format": "pt", _DESCRIPTION_KEY: header})
        partial.chmod(mode)  # safetensors lets only the owner read it


def _read_safetensors(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Another program's file is a bare state dict."""
    with safetensors.safe_open(path, "pt") as file:
        weights, header = {name: file.get_tensor(name) for name in file.offset_keys()}, file.metadata() or {}
    if _DESCRIPTION_KEY not in header:
        return weights
    description = json.loads(header[_DESCRIPTION_KEY])
    tied = {name: weights[owner] for name, owner in description.pop("tied").items()}
    return {**{key: value for key, value in description.items() if key != lora.KEY}, "model": weights | tied}


def read_torch_file(path: str | os.PathLike[str], *, mmap: bool = False) -> dict[str, Any]:
    """Any dict that `torch.save` or `write_safetensors` wrote, on the CPU."""
    if not os.path.isfile(path):
        raise DataError(f"There is no checkpoint {path}")
    refuse_lfs_pointer(path)
    try:
        if os.fspath(path).endswith(_SAFETENSORS):
            content = _read_safetensors(path)
        else:
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap and zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise DataError(
            f"{path} is no checkpoint, or holds objects other than tensors and plain data, which could run code "
            "when loaded. If you trust the file, load it with torch yourself and save its state dict."
        ) from error
    except Exception as error:  # what a damaged file raises depends on where the damage is
        detail = f": {str(error).partition('. ')[0]}" if isinstance(error, RuntimeError | OSError) else ""
        raise DataError(f"{path} is damaged or is no checkpoint{detail}") from error
    if not isinstance(content, dict):
        raise DataError(f"{path} holds a {type(content).__name__}, where a checkpoint holds a dict")
    check_version(path, content.get(_VERSION_KEY, 1), FORMAT_VERSION)  # RETURNN's files have none
    return content


def read_checkpoint(path: str | os.PathLike[str], key: str | None = "model", *, mmap: bool = False) -> dict[str, Any]:
    """The checkpoint, with its weights under "model". They are stored under `key`, or the file is a bare state dict.

    Those of a training with LoRA are merged into its base, so that no reader needs to know of adapters.
    """
    content = read_torch_file(path, mmap=mmap)
    if _VERSION_KEY in content and (entry := content.pop(lora.KEY, None)):
        base = read_checkpoint(lora.find_base(entry, path), mmap=mmap)["model"]
        content["model"] = lora.merged(base, content["model"], entry["scale"])
    if key is not None and isinstance(content.get(key), Mapping):
        return {**content, "model": content[key]}
    weights = {name: value for name, value in content.items() if name != _VERSION_KEY}
    if weights and all(isinstance(value, torch.Tensor) for value in weights.values()):
        return {"model": weights}
    raise DataError(f"{path} has no weights under the key {key!r}. Its keys are {abridged(map(str, content))}.")


def is_intact(path: str | os.PathLike[str]) -> bool:
    """Whether the file's checksums hold. torch does not look at them."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # as above
        return False
