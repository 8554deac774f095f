"""Ranking epochs by their scores."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

from runtime.errors import DataError, suggestion
from runtime.formats.learning_rates import EpochData


def checkpoint_path(prefix: str | os.PathLike[str], epoch: int) -> Path:
    return Path(f"{os.fspath(prefix)}.{epoch:03d}.pt")


def saved_epochs(prefix: str | os.PathLike[str]) -> list[int]:
    """The epochs that have a checkpoint, in rising order."""
    pattern = re.compile(rf"{re.escape(Path(prefix).name)}\.([0-9]{{3,}})\.pt")
    return sorted(int(match[1]) for file in Path(prefix).parent.glob("*.pt") if (match := pattern.fullmatch(file.name)))


def score_key(history: Mapping[int, EpochData], key: str | None) -> str:
    """`key` if some epoch has such a score. By default the first score on dev, which is the model's main loss."""
    keys = list(dict.fromkeys(name for data in history.values() for name in data.error if not name.startswith(":")))
    found = next((name for name in keys if (name == key if key else name.startswith("dev_"))), None)
    if found is None:
        raise DataError(f"The training has no score {key or 'on dev data'!r}. {suggestion(key or '', keys)}")
    return found


def ranked_epochs(history: Mapping[int, EpochData], key: str | None) -> list[int]:
    """The epochs whose score is finite, lowest first. Of two that tie, the later one has learnt more."""
    key = score_key(history, key)
    scores = {epoch: data.error.get(key, math.nan) for epoch, data in history.items()}
    return sorted((e for e, score in scores.items() if math.isfinite(score)), key=lambda e: (scores[e], -e))
