"""Forward, backward and update.

Gradients are summed over the batches of an update and over the ranks, and only then divided by the count of the main
loss. How the data is spread over batches and ranks therefore does not change an update.

Nothing here waits for a GPU until all of that is launched. The losses, their checks and the gradient's norm then come
to the host together, and only after that do the weights change.
"""

import contextlib
import logging
import math
import random
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from runtime.data.batch import Batch
from runtime.errors import MeropeError, abridged
from runtime.kernels.checks import deferred_checks
from runtime.kernels.log_domain import precise
from runtime.models.base import Model
from runtime.precision import computing_in, products_in
from runtime.specs.configs.training import TrainConfig
from runtime.training.buffers import copy_buffers, restore_buffers
from runtime.training.diagnosis import first_bad_module
from runtime.training.gradient_sums import GradientSums
from runtime.training.optimizers import build_optimizer, optimizer_state, restore_optimizer, set_rate
from runtime.training.ranks import RankLostError, Ranks
from runtime.training.scores import BatchLosses, Scores, launch_losses
from runtime.transfers import to_device, to_host

log = logging.getLogger(__name__)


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


class Outcome(NamedTuple):
    scores: list[Scores]
    """Of each of this rank's batches, unless the update was left out."""
    votes: list[float]
    """Summed over the ranks that share their gradients."""


class _Pass(NamedTuple):
    """A batch whose gradients are part of the next update."""

    batch: Batch
    step: int
    losses: BatchLosses


class Updater:
    def __init__(self, model: Model, config: TrainConfig, ranks: Ranks) -> None:
        self.model, self.training, self.ranks = model, config.training, ranks
        self.value_limit = config.gradient_clip
        self.optimizer = build_optimizer(self.training.optimizer, model, self.training.rate_scales)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.scaler = torch.amp.GradScaler(ranks.device.type, enabled=self.training.precision == "float16")
        self._has_moments = False
        shares_gradients = ranks.size > 1 and self.training.average_every is None
        self._sums = GradientSums(self.parameters, ranks) if shares_gradients else None
        self._passes: list[_Pass] = []
        self._buffers: dict[str, Tensor] = {}  # as they were before this update, in case it is left out
        self.skipped = 0
        """Updates left out in this epoch."""

    def precision(self) -> contextlib.AbstractContextManager[object]:
        return computing_in(self.training.precision, self.ranks.device)

    def accumulate(self, batch: Batch, step: int, is_last: bool = False) -> None:
        """Add the gradients of the batch with the number `step`. Those of an update's last go to the other ranks."""
        if self.training.skip_non_finite and not self._passes:
            self._buffers = copy_buffers(self.model)
        seed_everything(self.training.seed, step)
        with self.precision():
            losses = launch_losses(self.model, batch)
        sending = self._sums.backward_pass(is_last) if self._sums else contextlib.nullcontext()
        # Recomputed blocks only repeat checks that `losses` holds already.
        with sending, products_in(self.training.precision, self.ranks.device), deferred_checks():
            self.scaler.scale(losses.objective).backward()
        totals = {name: total.detach() for name, total in losses.totals.items()}
        self._passes.append(_Pass(batch, step, losses._replace(objective=losses.objective.detach(), totals=totals)))

    def try_update(self, batch: Batch, step: int) -> list[str]:
        """Take the memory that an update with `batch` takes, change no weight, and return the losses' names."""
        moments = 1 if "momentum" in self.optimizer.param_groups[0] else 2  # as SGD keeps, or as Adam does
        moments = 0 if self._has_moments else moments
        earlier_gradients = int(self.training.accumulation > 1)
        stand_ins = [torch.zeros_like(parameter) for parameter in self.parameters * (moments + earlier_gradients)]
        self.accumulate(batch, step)
        scores = self._passes[0].losses.scores()
        if not self.training.skip_non_finite and (error := self._bad_loss()):
            raise error
        self._discard()
        del stand_ins
        return list(scores.totals)

    def update(self, rate: float, step: int, votes: Sequence[float] = ()) -> Outcome:
        """Apply the gradients that have been accumulated. `votes` travel with them, and so cost no exchange."""
        numbers = self._summed_numbers(votes)
        norm = self._prepare_gradients(numbers[0])
        all_losses, numbers, norm = to_host(([each.losses for each in self._passes], numbers, norm))
        scores = [losses.scores() for losses in all_losses]
        count, objective, *rest = numbers.tolist()
        votes, users = rest[: len(votes)], rest[len(votes) :]
        for parameter, used in zip(self.parameters, users, strict=False):
            if not used:  # by any rank, so it is not decayed either
                parameter.grad = None

        # Under a scaler, a gradient that overflows is no fault: the update is left out, and the scale lowered.
        if not math.isfinite(objective) or not (norm.isfinite() or self.scaler.is_enabled()):
            self._skip(step, is_loss_finite=math.isfinite(objective))
            scores = []
        elif norm.isfinite() and (gradients := self._gradients()):
            self._normalize(gradients, norm.item(), count or 1.0)
            set_rate(self.optimizer, rate)
            seed_everything(self.training.seed, step, 1)  # an optimiser that draws must draw the same on every rank
            self.scaler.step(self._as_torch())
        if self._gradients():
            self.scaler.update()
        self._discard()
        return Outcome(scores, votes)

    def _summed_numbers(self, votes: Sequence[float]) -> Tensor:
        """The count, the objective, the votes, and with several ranks how many of them used each parameter."""
        used = self._sums.finish() if self._sums else []
        wide = precise(torch.empty(0, device=self.ranks.device)).dtype
        numbers = to_device(torch.tensor([0, 0, *votes, *used], dtype=wide), self.ranks.device)
        for _, _, losses in self._passes:
            if not self.model.sums_losses:
                numbers[0].add_(losses.main_count.detach())
            numbers[1].add_(losses.objective)
        if self._sums:
            self.ranks.start_sum(numbers)()
        return numbers

    def _prepare_gradients(self, count: Tensor) -> Tensor:
        """Undo the scaler's scale, limit each element, and return the norm. None is divided by `count` yet."""
        if gradients := self._gradients():
            self.scaler.unscale_(self._as_torch())
            if self.value_limit is not None:
                torch.nn.utils.clip_grad_value_(self.parameters, self.value_limit * (count.item() or 1.0))
        return torch.nn.utils.get_total_norm(gradients, foreach=True)

    def _normalize(self, gradients: list[Tensor], summed_norm: float, count: float) -> None:
        """Divide by the count and clip, in one pass."""
        norm, limit = summed_norm / count, self.training.gradient_clip_global_norm
        torch._foreach_mul_(gradients, (limit / norm if limit and norm > limit else 1.0) / count)

    def _skip(self, step: int, is_loss_finite: bool) -> None:
        """Leave out an update that is not finite, or raise. Ranks that share their gradients all decide alike."""
        error = self._bad_gradient(step) if is_loss_finite else self._bad_loss()
        if self.skipped >= self.training.skip_non_finite:
            raise error or RankLostError(f"Its loss is not finite in step {step} or the next ones.")
        self.skipped += 1
        restore_buffers(self.model, self._buffers if self._passes else {})
        if error:  # of the other ranks, only errors are shown
            log.log(logging.WARNING if self.ranks.is_rank_0 else logging.ERROR, "An update is left out. %s", error)

    def _bad_loss(self) -> NotFiniteError | None:
        for batch, step, losses in self._passes:
            if not losses.objective.isfinite():
                seed_everything(self.training.seed, step)
                with self.precision():
                    cause = first_bad_module(self.model, batch)
                return self._not_finite(f"The loss is {losses.objective.item()} in step {step}: {cause}", batch.tags)
        return None

    def _bad_gradient(self, step: int) -> NotFiniteError:
        named = self.model.named_parameters()
        names = [name for name, p in named if p.grad is not None and not p.grad.isfinite().all()]
        tags = [tag for each in self._passes for tag in each.batch.tags]
        return self._not_finite(f"The gradient is not finite in step {step} for {abridged(names, 3)}", tags)

    def _not_finite(self, finding: str, tags: list[str]) -> NotFiniteError:
        allowed = self.training.skip_non_finite
        counted = f"That makes {self.skipped + 1} in this epoch, and skip_non_finite allows {allowed}."
        return NotFiniteError(
            f"{finding}. The utterances are {abridged(tags, 50)}. Check those, or try a lower learning rate. "
            + (counted if allowed else "If it is rare, Training.skip_non_finite leaves such updates out.")
        )

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]

    def _as_torch(self) -> torch.optim.Optimizer:
        """The scaler needs no more than the protocol."""
        return cast(torch.optim.Optimizer, self.optimizer)

    def _discard(self) -> None:
        self.optimizer.zero_grad()
        self._passes = []

    def state(self) -> dict[str, Any]:
        state = optimizer_state(self.optimizer, self.training.optimizer, self.model)
        state["skipped_updates"] = self.skipped
        return {**state, "rate_scales": self.training.rate_scales, "grad_scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        if state.get("rate_scales", {}) != self.training.rate_scales:  # the stored groups hold the old ones
            state = {**state, "optimizer_spec": None}
        restore_optimizer(self.optimizer, self.training.optimizer, self.model, state)
        self._has_moments, self.skipped = True, state.get("skipped_updates", 0)
        if state.get("grad_scaler"):
            self.scaler.load_state_dict(state["grad_scaler"])
