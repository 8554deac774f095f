"""Adding up losses over an epoch."""

import dataclasses
import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from runtime.data.batch import Batch
from runtime.errors import MeropeError
from runtime.models.base import Loss, Model


@dataclasses.dataclass
class BatchLosses:
    """A batch's losses as scalars, without the sequences that have no alignment."""

    totals: dict[str, Tensor]
    counts: dict[str, float]
    scales: dict[str, float]
    impossible: list[str]

    @property
    def objective(self) -> Tensor:
        return torch.stack([scale * self.totals[name] for name, scale in self.scales.items() if scale]).sum()

    @property
    def main_count(self) -> float:
        return next(self.counts[name] for name, scale in self.scales.items() if scale)


def compute_losses(model: Model, batch: Batch) -> BatchLosses:
    return reduce_losses(model, batch, model.losses(batch))


def reduce_losses(model: Model, batch: Batch, losses: Mapping[str, Loss]) -> BatchLosses:
    if not isinstance(losses, Mapping) or not any(loss.scale for loss in losses.values()):
        raise MeropeError(
            f"{type(model.unwrapped()).__name__}.losses must return a dict with a Loss whose scale is not 0"
        )
    reduced = BatchLosses({}, {}, {name: loss.scale for name, loss in losses.items()}, [])
    impossible = None
    for name, loss in losses.items():
        total, count = loss.total, torch.as_tensor(loss.count, device=loss.total.device)
        if total.shape == (len(batch),):
            infinite = total == math.inf
            impossible = infinite if impossible is None else impossible | infinite
            total = total.masked_fill(infinite, 0)
            count = count.masked_fill(infinite, 0) if count.shape == infinite.shape else count
        reduced.totals[name], reduced.counts[name] = total.float().sum(), count.sum().item()
    if impossible is not None:
        reduced.impossible = [batch.tags[i] for i in impossible.nonzero().flatten().tolist()]
    return reduced


@dataclasses.dataclass
class Scores:
    """Running sums. They are plain data, since they are saved within an epoch."""

    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    counts: dict[str, float] = dataclasses.field(default_factory=dict)
    impossible: list[str] = dataclasses.field(default_factory=list)

    def add(self, other: "Scores | BatchLosses") -> None:
        for name, total in other.totals.items():
            self.totals[name] = self.totals.get(name, 0.0) + (total.item() if isinstance(total, Tensor) else total)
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
