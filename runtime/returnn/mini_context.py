"""The `run_ctx` of MiniReturnn's steps and hooks. They keep their own state on it, from one call to the next."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NoReturn

from runtime.errors import MeropeError
from runtime.returnn.imports import NoAttribute
from runtime.returnn.stand_ins.config import get_global_config
from runtime.returnn.stand_ins.vocabularies import Vocabulary


@dataclasses.dataclass
class Loss:
    loss: Any
    name: str
    scale: float = 1.0
    inv_norm_factor: Any = None


class RunCtx:
    def __init__(self, epoch: int, global_step: int) -> None:
        self.engine = _Engine(self)
        self.stage, self.epoch, self.global_step = "load", epoch, global_step
        self.device = str(self.engine.config.value("device", "cpu")).replace("gpu", "cuda")
        self.losses: dict[str, Loss] = {}

    def mark_as_loss(self, loss: Any, name: str, *, scale: float = 1.0, inv_norm_factor: Any = None) -> None:
        """Minimise `scale * loss / inv_norm_factor`."""
        if name in self.losses:
            raise MeropeError(f"The loss {name!r} is marked twice. Give each a name of its own.")
        self.losses[name] = Loss(loss, name, scale, inv_norm_factor)

    def total_loss(self) -> Any:
        return sum(x.scale * x.loss / (x.inv_norm_factor or 1) for x in self.losses.values() if x.scale)


_current: RunCtx | None = None


def set_run_ctx(context: RunCtx) -> None:
    global _current
    _current = context


def get_run_ctx() -> RunCtx:
    if _current is None:
        raise MeropeError(
            "returnn.torch.context is MiniReturnn's, and works in a config whose steps take (model, data, run_ctx)"
        )
    return _current


class _Engine:
    """What hooks look up in the engine: the model, the config, and the vocabularies of the data."""

    def __init__(self, context: RunCtx) -> None:
        self._context, self.config = context, get_global_config()
        self._model: Any = None
        is_forward = self.config.value("task") == "forward"
        entry = self.config.typed_value("forward" if is_forward else "train")
        dataset = _DatasetView(entry) if isinstance(entry, Mapping) else None
        self.train_dataset = None if is_forward else dataset
        self.forward_dataset = dataset if is_forward else None

    @property
    def epoch(self) -> int:
        return self._context.epoch

    @property
    def _train_step(self) -> int:
        return self._context.global_step

    def __getattr__(self, name: str) -> NoReturn:
        raise NoAttribute(
            f"Merope's trainer takes the place of the engine, and has no run_ctx.engine.{name}. It has _model, "
            "config, epoch, _train_step, and the vocabularies of train_dataset and forward_dataset."
        )


class _DatasetView:
    def __init__(self, entry: Mapping[str, Any]) -> None:
        self._entry = entry
        self.datasets = {name: _DatasetView(part) for name, part in entry.get("datasets", {}).items()}

    @functools.cached_property
    def targets(self) -> Vocabulary | None:
        options = self._entry.get("targets")
        return Vocabulary.create_vocab(**options) if options else None

    def __getattr__(self, name: str) -> NoReturn:
        raise NoAttribute(f"In Merope, a dataset of run_ctx.engine has datasets and targets, but no {name}.")
