"""What the trainer asks of an optimiser and of a schedule. docs/own-training.md has an example of each."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

from runtime.formats.learning_rates import EpochData

__all__ = ["EpochData", "Moment", "Optimizer", "ParameterGroups", "Schedule"]

ParameterGroups = list[dict[str, Any]]
"""As torch's optimisers take them: the matrices; then biases, norms and embeddings, with a "weight_decay" of 0."""


class Optimizer(Protocol):
    """Any `torch.optim.Optimizer` that needs no closure.

    A spec's class is built with `(spec, params)`, and a Ref's target with `params=` and its options. `params` are
    ParameterGroups. Either also gets `model`, if its signature names it.
    """

    param_groups: ParameterGroups
    """Before each step, a group's "lr" is set to the schedule's rate, times its "lr_scale" if it has one."""

    def step(self) -> Any:
        """Apply the gradients, which are already normalised and clipped."""

    def zero_grad(self) -> None: ...

    def state_dict(self) -> dict[str, Any]:
        """All that later steps depend on, as tensors and plain data."""

    def load_state_dict(self, state_dict: dict[str, Any], /) -> None: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Moment:
    """Where a training stands when it makes an update."""

    epoch: int
    """Counted from 1."""
    epochs: int
    """Of the whole training."""
    updates: int
    """Made before this one, in all epochs."""
    progress: float
    """The share of the training that is done in the middle of this update."""
    history: Mapping[int, EpochData]
    """Each finished epoch's last `learning_rate`, and in `error` its scores, such as "dev_loss_ctc"."""


class Schedule(Protocol):
    """A spec's class is built with `(spec)`, and a Ref's target with its options.

    Either also gets `score_names`, the scores that each epoch will have, if its signature names it.
    """

    def __call__(self, at: Moment, /) -> float:
        """The learning rate. It follows from `at` alone, since a schedule is built anew when a training resumes."""
