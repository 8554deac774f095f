"""Forward, backward and update.

Gradients are summed over the batches of an update and over the ranks, and only then divided by the count of the main
loss. How the data is spread over batches and ranks therefore does not change an update.
"""

import contextlib
import random
from typing import Any, cast

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.errors import MeropeError, abridged
from runtime.models.base import Model
from runtime.specs.configs.training import TrainConfig
from runtime.training.diagnosis import first_bad_module
from runtime.training.optimizers import build_optimizer, optimizer_state, restore_optimizer, set_rate
from runtime.training.ranks import Ranks
from runtime.training.scores import BatchLosses, compute_losses


class NotFiniteError(MeropeError):
    """Training has diverged, or the data holds a NaN."""


def seed_everything(*position: int) -> None:
    """Seed from the position in the training, so that no random state has to be saved."""
    seed = int(np.random.SeedSequence(position).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


class Updater:
    def __init__(self, model: Model, config: TrainConfig, ranks: Ranks) -> None:
        self.model, self.training, self.ranks = model, config.training, ranks
        self.value_limit = config.gradient_clip
        self.optimizer = build_optimizer(self.training.optimizer, model, self.training.rate_scales)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.scaler = torch.amp.GradScaler(ranks.device.type, enabled=self.training.precision == "float16")
        self._has_moments = False
        self._count = 0.0
        self._tags: list[str] = []

    def precision(self) -> contextlib.AbstractContextManager[object]:
        if self.training.precision == "float32":
            return contextlib.nullcontext()
        return torch.autocast(self.ranks.device.type, getattr(torch, self.training.precision))

    def accumulate(self, batch: Batch, step: int) -> BatchLosses:
        """Add the gradients of the batch with the number `step`."""
        seed_everything(self.training.seed, step)
        with self.precision():
            losses = compute_losses(self.model, batch)
            objective = losses.objective
            if not objective.isfinite():
                seed_everything(self.training.seed, step)
                cause = first_bad_module(self.model, batch)
                raise _not_finite(f"The loss is {objective.item()} in step {step}: {cause}", batch.tags)
        self.scaler.scale(objective).backward()
        self._count += 0.0 if self.model.sums_losses else losses.main_count
        self._tags += batch.tags
        return losses

    def try_update(self, batch: Batch, step: int) -> BatchLosses:
        """Take the memory that an update with `batch` takes, and change no weight."""
        moments = 1 if "momentum" in self.optimizer.param_groups[0] else 2  # as SGD keeps, or as Adam does
        moments = 0 if self._has_moments else moments
        earlier_gradients = int(self.training.accumulation > 1)
        stand_ins = [torch.zeros_like(parameter) for parameter in self.parameters * (moments + earlier_gradients)]
        losses = self.accumulate(batch, step)
        self._discard()
        del stand_ins
        return losses

    def update(self, rate: float, step: int) -> None:
        """Apply the gradients that have been accumulated."""
        count = self._count
        if self.training.average_every is None:
            self.ranks.sum_gradients(self.parameters)
            [count] = self.ranks.sum_numbers([count])
        if gradients := [parameter.grad for parameter in self.parameters if parameter.grad is not None]:
            self.scaler.unscale_(self._as_torch())
            if self.value_limit is not None:
                torch.nn.utils.clip_grad_value_(self.parameters, self.value_limit * (count or 1.0))
            self._normalize(gradients, count or 1.0, step)
            set_rate(self.optimizer, rate)
            seed_everything(self.training.seed, step, 1)  # an optimiser that draws must draw the same on every rank
            self.scaler.step(self._as_torch())
            self.scaler.update()
        self._discard()

    def _as_torch(self) -> torch.optim.Optimizer:
        """The scaler needs no more than the protocol."""
        return cast(torch.optim.Optimizer, self.optimizer)

    def _discard(self) -> None:
        self.optimizer.zero_grad()
        self._count, self._tags = 0.0, []

    def _normalize(self, gradients: list[torch.Tensor], count: float, step: int) -> None:
        """Divide by the count and clip, in one pass."""
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True).item() / count
        if not np.isfinite(norm):
            if self.scaler.is_enabled():  # it skips this update and lowers its scale
                return
            named = self.model.named_parameters()
            names = [name for name, p in named if p.grad is not None and not p.grad.isfinite().all()]
            raise _not_finite(f"The gradient is not finite in step {step} for {abridged(names, 3)}", self._tags)
        limit = self.training.gradient_clip_global_norm
        torch._foreach_mul_(gradients, (limit / norm if limit and norm > limit else 1.0) / count)

    def state(self) -> dict[str, Any]:
        state = optimizer_state(self.optimizer, self.training.optimizer, self.model)
        return {**state, "rate_scales": self.training.rate_scales, "grad_scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        if state.get("rate_scales", {}) != self.training.rate_scales:  # the stored groups hold the old ones
            state = {**state, "optimizer_spec": None}
        restore_optimizer(self.optimizer, self.training.optimizer, self.model, state)
        self._has_moments = True
        if state.get("grad_scaler"):
            self.scaler.load_state_dict(state["grad_scaler"])


def _not_finite(finding: str, tags: list[str]) -> NotFiniteError:
    return NotFiniteError(
        f"{finding}. The utterances are {abridged(tags, 50)}. Check those, or try a lower learning rate."
    )
