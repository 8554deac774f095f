"""Forward, backward and update.

Gradients are summed over the batches of an update and over the ranks, and only then divided by the count of the main
loss. How the data is spread over batches and ranks therefore does not change an update.
"""

import contextlib
import random
from typing import Any

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.errors import MeropeError, abridged
from runtime.specs.configs.training import TrainConfig
from runtime.training.diagnosis import first_bad_module
from runtime.training.parameters import build_optimizer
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
    def __init__(self, model: Any, config: TrainConfig, ranks: Ranks) -> None:
        self.model, self.config, self.ranks = model, config, ranks
        self.optimizer = build_optimizer(config.optimizer, model)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.scaler = torch.amp.GradScaler(ranks.device.type, enabled=config.torch_amp == "float16")
        self._count = 0.0
        self._tags: list[str] = []

    def precision(self) -> contextlib.AbstractContextManager[object]:
        if self.config.torch_amp is None:
            return contextlib.nullcontext()
        return torch.autocast(self.ranks.device.type, getattr(torch, self.config.torch_amp))

    def accumulate(self, batch: Batch, step: int) -> BatchLosses:
        """Add the gradients of the batch with the number `step`."""
        seed_everything(self.config.random_seed, step)
        with self.precision():
            losses = compute_losses(self.model, batch)
            objective = losses.objective
            if not objective.isfinite():
                seed_everything(self.config.random_seed, step)
                cause = first_bad_module(self.model, batch)
                raise _not_finite(f"The loss is {objective.item()} in step {step}: {cause}", batch.tags)
        self.scaler.scale(objective).backward()
        self._count += 0.0 if getattr(self.model, "sums_losses", False) else losses.main_count
        self._tags += batch.tags
        return losses

    def rehearse(self, batch: Batch, step: int) -> BatchLosses:
        """Take the memory that an update with `batch` takes, and change no weight."""
        moments = 0 if self.optimizer.state else 1 if isinstance(self.optimizer, torch.optim.SGD) else 2
        earlier_gradients = int(self.config.accum_grad_multiple_step > 1)
        stand_ins = [torch.zeros_like(parameter) for parameter in self.parameters * (moments + earlier_gradients)]
        losses = self.accumulate(batch, step)
        self._discard()
        del stand_ins
        return losses

    def update(self, rate: float, step: int) -> None:
        """Apply the gradients that have been accumulated."""
        count = self._count
        if self.config.param_sync_step is None:
            self.ranks.sum_gradients(self.parameters)
            [count] = self.ranks.sum_numbers([count])
        if gradients := [parameter.grad for parameter in self.parameters if parameter.grad is not None]:
            self.scaler.unscale_(self.optimizer)
            if (limit := self.config.gradient_clip) is not None:
                torch.nn.utils.clip_grad_value_(self.parameters, limit * (count or 1.0))
            self._normalize(gradients, count or 1.0, step)
            for group in self.optimizer.param_groups:
                group["lr"] = rate
            self.scaler.step(self.optimizer)
            self.scaler.update()
        self._discard()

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
        limit = self.config.gradient_clip_global_norm
        torch._foreach_mul_(gradients, (limit / norm if limit and norm > limit else 1.0) / count)

    def state(self) -> dict[str, Any]:
        """With the keys of RETURNN's optimiser files."""
        return {
            "optimizer": self.optimizer.state_dict(),
            "optimizer_class_name": type(self.optimizer).__name__,
            "param_names": [name for group in self.optimizer.param_groups for name in group["param_names"]],
            "grad_scaler": self.scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take over the moments, by parameter name. Options such as the weight decay stay those of the config."""
        own = self.state()
        if state["optimizer_class_name"].rpartition(".")[2] != own["optimizer_class_name"]:
            raise MeropeError(
                f"The checkpoints were trained with {state['optimizer_class_name']}, and cannot be resumed with "
                f"{own['optimizer_class_name']}. Give the new training a `model` prefix of its own."
            )
        stored = {state["param_names"][index]: moments for index, moments in state["optimizer"]["state"].items()}
        moments = {index: stored[name] for index, name in enumerate(own["param_names"]) if name in stored}
        self.optimizer.load_state_dict({**own["optimizer"], "state": moments})
        if state.get("grad_scaler"):
            self.scaler.load_state_dict(state["grad_scaler"])


def _not_finite(finding: str, tags: list[str]) -> NotFiniteError:
    return NotFiniteError(
        f"{finding}. The utterances are {abridged(tags, 50)}. Check those, or try a lower learning rate."
    )
