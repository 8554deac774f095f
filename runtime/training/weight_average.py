"""An exponential moving average (EMA) of the weights that are trained."""

import contextlib
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

_WARMUP = 9  # until `decay` is reached, the average covers about the last tenth of the updates


class WeightAverage:
    """Without a `decay` it holds nothing, and the model's own weights stand for the average."""

    def __init__(self, model: nn.Module, decay: float | None) -> None:
        self.decay = decay or 0.0
        self._weights = {name: x for name, x in model.named_parameters() if x.requires_grad} if decay else {}
        self.averages: list[Tensor] = [torch.zeros_like(weight) for weight in self._weights.values()]

    @torch.no_grad()
    def update(self, earlier_updates: int) -> None:
        """The first update is taken whole, so the weights that the training started from have no share."""
        if self.averages:
            decay = min(self.decay, earlier_updates / (earlier_updates + _WARMUP))
            torch._foreach_lerp_(self.averages, list(self._weights.values()), 1 - decay)

    @contextlib.contextmanager
    def applied(self) -> Iterator[dict[str, Tensor]]:
        """The model has the averages within the block, which gets the trained weights that they displace."""
        trained = {name: weight.detach().clone() for name, weight in self._weights.items()}
        _assign(self._weights, dict(zip(self._weights, self.averages, strict=True)))
        try:
            yield trained
        finally:
            _assign(self._weights, trained)

    def restore(self, model: nn.Module, trained: Mapping[str, Tensor]) -> None:
        """The model has just been loaded with the averages of a checkpoint. It goes on from the `trained` weights."""
        _assign(dict(zip(self._weights, self.averages, strict=True)), self._weights)
        _assign(dict(model.named_parameters()), trained)


@torch.no_grad()
def _assign(targets: Mapping[str, Tensor], values: Mapping[str, Tensor]) -> None:
    for name, value in values.items():
        targets[name].copy_(value)
