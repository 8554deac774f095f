"""Curves and the time left, of any job that writes `learning_rates` or `progress.json`. See docs/web.md."""

import ast
import contextlib
import functools
import json
import os
import time
from typing import Any

from sisyphus.web.files import JobFiles, finite

#: A job that declares this output has curves.
HISTORY = "learning_rates"
_PROGRESS = "output/progress.json"
_LARGEST_HISTORY = 1 << 25
_EPOCH_SECONDS = ":meta:epoch_train_time_secs"

#: By epoch, the values by name. None stands for one that is not finite.
History = dict[int, dict[str, float | None]]


def curves(files: JobFiles) -> dict[str, Any]:
    """`series` has the points (epoch, value) of each name."""
    try:
        history = _history(files)
    except ValueError as error:
        return {"series": {}, "problem": f"{HISTORY} cannot be read: {error}."}
    series: dict[str, list[tuple[int, float | None]]] = {}
    for epoch, values in history.items():
        for name, value in values.items():
            if not name.startswith(":meta:"):
                series.setdefault(name, []).append((epoch, value))
    return {"series": series}


def progress(files: JobFiles, fraction: float | None) -> tuple[float | None, float | None]:
    """The share that is done, and the seconds left. `fraction` is what the job itself says."""
    with contextlib.suppress(ValueError, AttributeError, OSError):
        record = json.loads(files.read_loose(_PROGRESS, 1 << 20) or b"")
        left, age = finite(record.get("seconds_left")), time.time() - os.path.getmtime(files.location(_PROGRESS))
        return finite(record.get("fraction", fraction)), left and max(0, left - max(0, age))
    with contextlib.suppress(ValueError):
        if fraction and (spent := sum(values.get(_EPOCH_SECONDS) or 0 for values in _history(files).values())):
            return fraction, finite(spent / fraction * (1 - fraction))
    return fraction, None


def _history(files: JobFiles) -> History:
    """RETURNN keeps the file in `work/` until the training ends."""
    texts = (files.read_loose(f"{folder}/{HISTORY}", _LARGEST_HISTORY) for folder in ("output", "work"))
    return _parse(next(filter(None, texts), b"{}"))


@functools.lru_cache(maxsize=256)
def _parse(text: bytes) -> History:
    """Of `{1: EpochData(learningRate=0.1, error={"dev_loss": 2.5}), ...}`, the epochs that have scores."""
    try:
        epochs = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("it is incomplete, or not Python's notation") from None
    if not isinstance(epochs, ast.Dict):
        raise ValueError("it is no dict of epochs")
    history: History = {}
    for key, entry in zip(epochs.keys, epochs.values, strict=True):
        if not isinstance(epoch := _number(key), int) or not isinstance(entry, ast.Call):
            raise ValueError(f"line {entry.lineno} is not of the form `1: EpochData(...)`")
        fields = dict(zip(("learningRate", "error"), entry.args, strict=False))
        fields |= {str(keyword.arg): keyword.value for keyword in entry.keywords}
        if scores := _scores(fields.get("error")):
            rate = _number(fields.get("learningRate") or fields.get("learning_rate"))
            meta = {f":meta:{name}": value for name, value in _scores(fields.get("meta")).items()}
            history[epoch] = scores | meta | ({} if rate is None else {"learning_rate": rate})
    return dict(sorted(history.items()))


def _scores(node: ast.expr | None) -> dict[str, float | None]:
    """The oldest files have one number."""
    if not isinstance(node, ast.Dict):
        return {} if _number(node) is None else {"dev_score": _number(node)}
    entries = zip(node.keys, node.values, strict=True)
    return {str(key.value): _number(value) for key, value in entries if isinstance(key, ast.Constant)}


def _number(node: ast.expr | None) -> float | None:
    match node:
        case ast.Constant(value=value):
            return finite(value)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=value)):
            return (number := finite(value)) and -number
        case ast.Call(func=ast.Attribute(value=ast.Name(id="np" | "numpy")), args=[argument]):
            return _number(argument)
    return None
