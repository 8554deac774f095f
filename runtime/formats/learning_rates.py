"""RETURNN's `learning_rates` file: the learning rate and the scores of each epoch."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.literal import format_scalar, parse_literal
from runtime.formats.text import FilePath, read_text


@dataclasses.dataclass
class EpochData:
    """One epoch. `error` maps keys such as "dev_loss_ctc" to scores, and is empty for an epoch yet to come.

    Keys that begin with ":meta:" hold other facts, which may be strings or None.
    """

    learning_rate: float | None
    error: dict[str, Any] = dataclasses.field(default_factory=dict)


def read_learning_rates(path: FilePath) -> dict[int, EpochData]:
    """The epochs, counted from 1, in rising order."""
    epochs = parse_literal(read_text(path), path, {"EpochData": _epoch_data})
    if not isinstance(epochs, dict) or not all(
        isinstance(epoch, int) and isinstance(data, EpochData) for epoch, data in epochs.items()
    ):
        raise DataError(f"{path} is no learning_rates file: that is a dict from epoch numbers to EpochData(...).")
    return dict(sorted(epochs.items()))


def write_learning_rates(path: FilePath, epochs: Mapping[int, EpochData]) -> None:
    """Scores keep their order, since the first is the model's main loss, by which epochs are ranked."""
    lines = []
    for epoch, data in sorted(epochs.items()):
        lines.append(f"{epoch}: EpochData(learningRate={format_scalar(data.learning_rate)}, error={{\n")
        lines.extend(f"{key!r}: {format_scalar(value)},\n" for key, value in data.error.items())
        lines.append("}),\n")
    write_text(path, "{\n" + "".join(lines) + "}\n")


def _epoch_data(
    learningRate: Any = None, error: Any = None, *, learning_rate: Any = None, meta: Any = None
) -> EpochData:
    """EpochData as the files spell it. In the oldest, `error` is one number: the dev score."""
    rate = learning_rate if learningRate is None else learningRate
    scores = {"dev_score": error} if isinstance(error, int | float) else dict(error or {})
    scores |= {f":meta:{key}": value for key, value in dict(meta or {}).items()}
    if not all(isinstance(key, str) for key in scores):
        raise TypeError("the names of scores must be strings")
    return EpochData(None if rate is None else float(rate), scores)
