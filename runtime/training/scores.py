"""Adding up losses over an epoch."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from runtime.data.batch import Batch
from runtime.data.speakers import speakers_of
from runtime.errors import MeropeError
from runtime.kernels.checks import Check, deferred_checks, raise_failed
from runtime.models.base import Loss, Model
from runtime.transfers import to_device, to_host


class BatchLosses(NamedTuple):
    """A batch's losses as scalars, without the sequences that have no alignment. Making them waits for no GPU."""

    objective: Tensor
    totals: dict[str, Tensor]
    counts: dict[str, Tensor]
    main_count: Tensor
    """That of the first loss that is trained on."""
    tags: list[str]
    is_impossible: Tensor | None
    checks: list[Check]
    """Those that were deferred while the losses were computed."""

    def scores(self) -> "Scores":
        """Raises if a check has failed."""
        _, totals, counts, _, tags, is_impossible, checks = to_host(self)
        raise_failed(checks)
        return Scores(
            {name: total.item() for name, total in totals.items()},
            {name: count.item() for name, count in counts.items()},
            [] if is_impossible is None else [tags[row] for row in is_impossible.nonzero()[:, 0].tolist()],
        )


def model_losses(model: Model, batch: Batch) -> Mapping[str, Loss]:
    with speakers_of(batch):
        return model.losses(batch)


def compute_losses(model: Model, batch: Batch) -> BatchLosses:
    return reduce_losses(model, batch, model_losses(model, batch))


def launch_losses(model: Model, batch: Batch) -> BatchLosses:
    """The same, but on a GPU a wrong length or label is only refused by `scores`."""
    with deferred_checks() as checks:
        return compute_losses(model, batch)._replace(checks=checks)


def reduce_losses(model: Model, batch: Batch, losses: Mapping[str, Loss]) -> BatchLosses:
    if not isinstance(losses, Mapping) or not any(loss.scale for loss in losses.values()):
        raise MeropeError(
            f"{type(model.unwrapped()).__name__}.losses must return a dict with a Loss whose scale is not 0"
        )
    totals, counts, impossible = {}, {}, None
    for name, loss in losses.items():
        total, count = loss.total, to_device(torch.as_tensor(loss.count), loss.total.device)
        if total.shape == (len(batch),):
            infinite = total == math.inf
            impossible = infinite if impossible is None else impossible | infinite
            total = total.masked_fill(infinite, 0)
            count = count.masked_fill(infinite, 0) if count.shape == infinite.shape else count
        totals[name], counts[name] = total.float().sum(), count.sum()
    trained = [name for name, loss in losses.items() if loss.scale]
    objective = torch.stack([losses[name].scale * totals[name] for name in trained]).sum()
    return BatchLosses(objective, totals, counts, counts[trained[0]], batch.tags, impossible, [])


@dataclasses.dataclass
class Scores:
    """Running sums. They are plain data, since they are saved within an epoch."""

    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    counts: dict[str, float] = dataclasses.field(default_factory=dict)
    impossible: list[str] = dataclasses.field(default_factory=list)

    def add(self, other: "Scores") -> None:
        for name, total in other.totals.items():
            self.totals[name] = self.totals.get(name, 0.0) + total
            self.counts[name] = self.counts.get(name, 0.0) + other.counts[name]
        self.impossible += other.impossible

    @staticmethod
    def merged(parts: Iterable["Scores"]) -> "Scores":
        scores = Scores()
        for part in parts:
            scores.add(part)
        return scores

    def means(self) -> dict[str, float]:
        return {
            name: total / self.counts[name] if self.counts[name] else math.nan for name, total in self.totals.items()
        }

    def __str__(self) -> str:
        return ", ".join(f"{name} {mean:.4f}" for name, mean in self.means().items())
