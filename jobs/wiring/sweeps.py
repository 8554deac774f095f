"""Training and testing every combination of some options, with one report for all."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobs import Report
from jobs.wiring import asr
from jobs.wiring._options import Path, changed, differences, parts
from jobs.wiring.corpora import Data
from runtime.specs import Mix, ModelDef, Normalization, Preload, Ref, Search, SpecError, TrainedModel, Training
from runtime.specs._base import suggestion
from sisyphus import tk
from sisyphus.hash import short_hash

__all__ = ["Sweep", "sweep"]

_Grid = Mapping[str, Iterable[Any] | Mapping[str, Any]]
_SEED: Path = ("training", "seed")
_MAX_ALIAS_BYTES = 150


@dataclasses.dataclass(frozen=True)
class Sweep:
    """`runs` and `results` are by system, such as "encoder.dim=96, seed=1"."""

    runs: dict[str, asr.Run]
    results: dict[str, asr.Results]
    report: Report


class _Point(NamedTuple):
    values: dict[Path, Any]
    labels: dict[Path, str]  # of the values that the user has named


def sweep(
    name: str,
    model: ModelDef | Ref | TrainedModel,
    data: Data,
    training: Training,
    vary: _Grid | Sequence[_Grid] | None = None,
    *,
    seeds: Iterable[int] | None = None,
    search: Search | Callable[[TrainedModel], Search] = asr.GREEDY,
    normalization: Normalization = asr.VERBATIM,
    checkpoints: Callable[[asr.Run], TrainedModel | Sequence[TrainedModel]] = asr.Run.last,
    preload: Sequence[Preload] = (),
    mix: Mix | None = None,
    eval_datasets: Mapping[str, tk.Path] | None = None,
    **options: Any,
) -> Sweep:
    """Train each combination in `vary` with each seed, recognise dev and the tests, and report in `output/<name>/`.

    `vary` maps paths such as "encoder.dim" to their values; a dict of values names them. A list of such grids is
    their union. A path leads into `model`, `training`, `search`, `data` or `mix`. That first word is needed only for
    a new option of a Ref, or where two of them have the name.

    `search` may be a function of the model, such as one that calls `asr.tune_scales`. `checkpoints` is a function of
    the run; where it gives several models, the best in a greedy search of dev is taken. `normalization` is for that
    choice and for the results. `preload`, `mix` and `eval_datasets` are as in `asr.train`, and `options` are those
    of `asr.report`.
    """
    base = {"model": model, "training": training, "search": search, "data": data, "mix": mix}
    grids = [vary or {}] if vary is None or isinstance(vary, Mapping) else vary
    points = [point for grid in grids for point in _points(grid, base)]
    if seeds is not None:
        if any(_SEED in point.values for point in points):
            raise SpecError(f"The sweep {name!r} has seeds both in `vary` and in `seeds`. Keep the latter.")
        pairs = itertools.product(points, seeds)
        points = [point._replace(values=point.values | {_SEED: seed}) for point, seed in pairs]
    if not points:
        raise SpecError(f"The sweep {name!r} has nothing to run. Give it at least one seed and one grid.")
    settings = [changed(base, point.values) for point in points]
    dev_name = _dev_name(data)

    runs: dict[str, asr.Run] = {}
    results: dict[str, asr.Results] = {}
    varied = {}
    for setting, columns in zip(settings, _columns(points, settings), strict=True):
        own: Data = setting["data"]
        system = _describe(columns)
        run = asr.train(
            f"{name}/{_alias(columns)}",
            setting["model"],
            own,
            setting["training"],
            preload,
            mix=setting["mix"],
            eval_datasets=eval_datasets,
        )
        chosen = checkpoints(run)
        if isinstance(chosen, Sequence):
            chosen = asr.best_by_wer(chosen, own.dev, normalization=normalization)
        own_search = setting["search"](chosen) if callable(setting["search"]) else setting["search"]
        found = asr.recognize(chosen, {dev_name: own.dev} | own.tests, own_search, normalization)
        if results.setdefault(system, found) != found:
            raise SpecError(
                f"The sweep {name!r} has two systems that both read {system!r}. "
                'Name their values, as in {"search": {"greedy": ..., "tuned": ...}}.'
            )
        runs[system], varied[system] = run, {_heading(path): text for path, text in columns.items()}
    return Sweep(runs, results, asr.report(name, results, data, **{"varied": varied, "sort_by": dev_name} | options))


def _points(grid: _Grid, base: Mapping[str, object]) -> Iterator[_Point]:
    axes: dict[Path, list[tuple[str | None, Any]]] = {}
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise SpecError(f"vary[{key!r}] must list values, as in [{values!r:.60}]")
        path = _full_path(key, base)
        if path in axes:
            raise SpecError(f"vary has {'.'.join(path)} twice. Keep one.")
        axes[path] = list(values.items()) if isinstance(values, Mapping) else [(None, value) for value in values]
        if not axes[path]:
            raise SpecError(f"vary[{key!r}] has no values")
    for combination in itertools.product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        labels = {path: str(label) for path, (label, _) in chosen.items() if label is not None}
        yield _Point({path: value for path, (_, value) in chosen.items()}, labels)


def _full_path(key: str, base: Mapping[str, object]) -> Path:
    """A path begins with model, training, search, data or mix. That can be left out where only one has the option."""
    path = tuple(key.split("."))
    if path[0] in base:
        return path
    owners = [root for root, value in base.items() if path[0] in parts(value)]
    if len(owners) > 1:
        raise SpecError(f"Cannot tell what {key!r} varies. Write {' or '.join(f'{root}.{key}' for root in owners)}.")
    if not owners:
        known = [*base, *(name for value in base.values() for name in parts(value))]
        raise SpecError(f"The model, training and search have no option {path[0]!r}. {suggestion(path[0], known)}")
    return (owners[0], *path)


def _columns(points: Sequence[_Point], settings: Sequence[object]) -> list[dict[Path, str]]:
    """For each point, its values of the options that differ. A name stands for all that is inside its value."""
    found = differences(dict(enumerate(settings)))
    given = list(dict.fromkeys(path for point in points for path in point.values if path != _SEED))
    rows = []
    for index, point in enumerate(points):
        row = {
            path: texts[index]
            for path, texts in found.items()
            if index in texts and _source(path, point.values) not in point.labels
        }
        row |= point.labels
        ranks = {path: given.index(source) if (source := _source(path, given)) else len(given) for path in row}
        rows.append({path: row[path] for path in sorted(row, key=ranks.__getitem__)})
    return rows


def _source(path: Path, given: Iterable[Path]) -> Path | None:
    """The longest of the paths in `given` that leads to `path`."""
    return max((each for each in given if path[: len(each)] == each), key=len, default=None)


def _heading(path: Path) -> str:
    is_plain = path[0] in ("model", "training") and len(path) > 1
    is_ambiguous = path[0] == "model" and is_plain and path[1] in Training.__dataclass_fields__
    return ".".join(path[1:] if is_plain and not is_ambiguous else path)


def _describe(columns: Mapping[Path, str]) -> str:
    return ", ".join(f"{_heading(path)}={text}" for path, text in columns.items()) or "base"


def _alias(columns: Mapping[Path, str]) -> str:
    """A file name, which leaves out the search."""
    description = _describe({path: text for path, text in columns.items() if path[0] != "search"}).replace(", ", ",")
    name = re.sub(r"[^\w.,=()+-]", "_", description)
    is_whole = name == description and len(name.encode()) <= _MAX_ALIAS_BYTES
    return name if is_whole else f"{name.encode()[:_MAX_ALIAS_BYTES].decode(errors='ignore')}-{short_hash(description)}"


def _dev_name(data: Data) -> str:
    """Dev may be among the test sets already."""
    listed = [name for name, corpus in data.tests.items() if corpus == data.dev]
    return listed[0] if listed else "dev of the training" if "dev" in data.tests else "dev"
