"""Printing the content of a checkpoint."""

import dataclasses
import fnmatch
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from runtime.errors import DataError, suggestion
from runtime.models.statistics import TensorStatistics, plain_values

_WIDTH = 100
_STANDING_OUT = 5


def with_named_moments(content: dict[str, Any]) -> dict[str, Any]:
    """`content`, with the optimiser's state keyed by the names of the parameters rather than by their positions."""
    optimizer, names = content.get("optimizer"), dict(enumerate(content.get("param_names") or ()))
    if not isinstance(optimizer, Mapping) or not isinstance(optimizer.get("state"), Mapping):
        return content
    state = {names.get(index, index): moments for index, moments in optimizer["state"].items()}
    return {**content, "optimizer": {**optimizer, "state": state}}


def find_entry(content: Mapping[str, Any], key: str) -> object:
    """The entry with that path, such as "model/0.weight", or else the outermost one whose path ends so."""
    entries = dict(_entries(content, ""))
    matches = [path for path in entries if f"/{path}".endswith(f"/{key}")]
    if not matches:
        raise DataError(f"There is no entry {key!r}. {suggestion(key, [*content, *content.get('model', ())])}")
    return entries[min(matches, key=lambda path: path.count("/"))]


def _entries(value: object, path: str) -> Iterator[tuple[str, object]]:
    for name, item in _children(value):
        yield f"{path}{name}", item
        yield from _entries(item, f"{path}{name}/")


def _children(value: object) -> list[tuple[object, object]]:
    if isinstance(value, Mapping):
        return list(value.items())
    is_nested = isinstance(value, list | tuple) and any(isinstance(item, Mapping | Tensor) for item in value)
    return list(enumerate(value)) if is_nested and isinstance(value, Sequence) else []


@dataclasses.dataclass
class Inspection:
    values: bool
    statistics: bool
    device: torch.device
    not_finite: list[str] = dataclasses.field(default_factory=list)
    _sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    _peaks: dict[str, float] = dataclasses.field(default_factory=dict)

    def show(self, container: object, path: str = "", indent: str = "") -> None:
        for name, value in _children(container):
            if isinstance(value, Tensor):
                print(f"{indent}{name}: {self._describe(value, f'{path}{name}')}")
                if self.values and value.numel() > 1:
                    print(textwrap.indent(str(_printable(value)), indent + "  "))
            elif _children(value) and name != "indices":  # a vocabulary has thousands
                print(f"{indent}{name}:")
                self.show(value, f"{path}{name}/", indent + "  ")
            else:
                text = value if isinstance(value, str) else repr(value)
                is_whole = (self.values and not path) or (name == "model_def" and not path) or len(text) <= _WIDTH
                print(f"{indent}{name}: {text if is_whole else text[:_WIDTH] + '...'}")

    def summarize(self, excluded: Sequence[str]) -> None:
        print(f"\nTensors: {len(self._sizes):,}, with {sum(self._sizes.values()):,} values")
        peaks = {path: peak for path, peak in self._peaks.items() if not _matches(path, excluded)}
        if len(self._peaks) > 1:
            print("Largest magnitudes:")
            for path in sorted(peaks, key=peaks.__getitem__, reverse=True)[:_STANDING_OUT]:
                print(f"  {path}: {peaks[path]:.4g}")
        print(*(self.not_finite or ["All values are finite."]), sep="\n")

    def _describe(self, tensor: Tensor, path: str) -> str:
        self._sizes[path] = tensor.numel()
        text = f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"
        statistics = TensorStatistics(tensor.to(self.device))
        if statistics.nans or statistics.infinities:
            self.not_finite.append(f"Not finite: {path} has {statistics.nans} NaN and {statistics.infinities} inf")
        if tensor.numel() == 1:
            return f"{text} {plain_values(tensor).sum().item():g}"
        if not self.statistics:
            return text
        if tensor.is_floating_point() and statistics.moments.count:
            self._peaks[path] = max(-float(statistics.moments.min), float(statistics.moments.max))
        return f"{text}  {statistics}"


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """A pattern may be for the whole path, or for any of its parts."""
    return any(fnmatch.fnmatchcase(part, pattern) for pattern in patterns for part in (path, *path.split("/")))


def _printable(tensor: Tensor) -> object:
    """NumPy lacks bfloat16 and sparse arrays."""
    try:
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    except TypeError:
        return tensor
