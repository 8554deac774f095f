"""Putting stored weights into a model."""

import fnmatch
import logging
import os
from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn

from runtime import specs
from runtime.errors import DataError, abridged
from runtime.formats.checkpoint import read_checkpoint
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def load_weights(
    model: nn.Module,
    checkpoint: Mapping[str, Any],
    source: str | os.PathLike[str],
    tokenizer: Tokenizer,
    skipped: Collection[str] = (),
) -> None:
    """Load all of the model's weights but the `skipped`. Surplus ones in the checkpoint are only logged."""
    require_vocabulary(checkpoint, source, tokenizer)
    stored, wanted = checkpoint["model"], [name for name in model.state_dict() if name not in skipped]
    if absent := [name for name in wanted if name not in stored]:
        raise DataError(f"{source} is of another model: it lacks {abridged(absent, 5)}")
    if surplus := sorted(stored.keys() - {*wanted, *skipped}):
        log.warning("%s holds weights that the model has no use for: %s", source, abridged(surplus))
    _assign(model, {name: stored[name] for name in wanted}, source)


def require_vocabulary(checkpoint: Mapping[str, Any], source: str | os.PathLike[str], tokenizer: Tokenizer) -> None:
    if len(tokenizer) and checkpoint.get("fingerprint", tokenizer.fingerprint) != tokenizer.fingerprint:
        raise DataError(f"{source} was trained with another vocabulary. To take some of its weights, use Preload.")


def preload(model: nn.Module, spec: specs.Preload) -> list[str]:
    """Load the part of the model that `spec` selects, and return the names of its weights."""
    stored = read_checkpoint(spec.filename, spec.checkpoint_key)["model"]
    sources = {
        name: spec.var_name_mapping.get(name, name.removeprefix(spec.prefix))
        for name in model.state_dict()
        if (name.startswith(spec.prefix) or name in spec.var_name_mapping) and not _is_ignored(name, spec)
    }
    found = {name: stored[source] for name, source in sources.items() if source in stored}
    if not found:
        raise DataError(
            f"No weight in {spec.filename} matches the model with the prefix {spec.prefix!r}. "
            f"The file has {abridged(stored, 3)}; the model has {abridged(model.state_dict(), 3)}."
        )
    if (absent := [name for name in sources if name not in found]) and not spec.ignore_missing:
        raise DataError(f"{spec.filename} lacks {abridged(absent, 5)}. Set ignore_missing to leave those as they are.")
    _assign(model, found, spec.filename)
    log.info("Preloaded %d tensors from %s", len(found), spec.filename)
    return list(found)


def _is_ignored(name: str, spec: specs.Preload) -> bool:
    """Names may be given as the model spells them or as the file does."""
    return any(
        spelling.startswith(tuple(spec.ignore_params_prefixes))
        or any(fnmatch.fnmatchcase(spelling, pattern) for pattern in spec.ignore_params)
        for spelling in (name, name.removeprefix(spec.prefix))
    )


def _assign(model: nn.Module, weights: Mapping[str, Tensor], source: str | os.PathLike[str]) -> None:
    wanted = model.state_dict()
    for name, tensor in weights.items():
        if isinstance(tensor, Tensor) and tensor.shape != wanted[name].shape:
            raise DataError(
                f"{name} has the shape {list(tensor.shape)} in {source}, but {list(wanted[name].shape)} in the model"
            )
    model.load_state_dict(weights, strict=False)
