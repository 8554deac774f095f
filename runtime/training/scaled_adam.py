"""ScaledAdam (Yao et al., 2024, algorithm 1).

Adam's step is multiplied by the root mean square (RMS) of its tensor, so that all tensors change by the same share.
A tensor could then hardly grow or shrink, so a second Adam learns its scale.
"""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from runtime import specs
from runtime.training.protocols import ParameterGroups


class ScaledAdam(torch.optim.Optimizer):
    """Tensors of one shape are updated together, and the host never waits for a GPU."""

    def __init__(self, spec: specs.ScaledAdam, params: ParameterGroups) -> None:
        super().__init__(params, {"lr": 0.0})
        self.spec = spec

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # A weight that was frozen or unused for a while has had fewer steps, and needs another bias correction.
            batches: dict[tuple[int, torch.dtype], dict[torch.Size, list[Tensor]]] = collections.defaultdict(dict)
            for weight in group["params"]:
                if weight.grad is not None and weight.numel():
                    batches[self._count_step(weight), weight.dtype].setdefault(weight.shape, []).append(weight)
            for (step, _), by_shape in batches.items():
                self._update(list(by_shape.values()), group["lr"], step)

    def _count_step(self, weight: Tensor) -> int:
        if not (state := self.state[weight]):
            state.update(step=0, exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
            state.update(scale_exp_avg=weight.new_zeros(()), scale_exp_avg_sq=weight.new_zeros(()))
        state["step"] += 1
        return state["step"]

    def _update(self, batches: list[list[Tensor]], rate: float, step: int) -> None:
        """`batches` hold N tensors in all. Those of each have one shape."""
        spec, weights = self.spec, list(itertools.chain(*batches))
        rate *= math.sqrt(1 - spec.betas[1] ** step) / (1 - spec.betas[0] ** step)
        rms, scale_gradients = (torch.cat(each) for each in zip(*map(_scales, batches), strict=True))  # each [N]
        scale_directions = torch.stack(self._directions(weights, scale_gradients.unbind(), "scale_"))
        growth = -rate * spec.scale_rate * scale_directions
        growth = growth.where(rms < spec.max_rms, growth.clamp(max=0))
        step_sizes = -rate * rms.clamp(spec.min_rms, spec.max_rms)

        sizes = [len(batch) for batch in batches]
        for batch, own_growth, own_sizes in zip(batches, growth.split(sizes), step_sizes.split(sizes), strict=True):
            directions = self._directions(batch, _gradients(batch))
            if batch[0].numel() == 1:  # it is nothing but a scale, and has to be able to change its sign
                torch._foreach_add_(batch, directions, alpha=-rate * spec.scale_rate)
                continue
            each_tensor = (-1, *[1] * batch[0].dim())
            changes = torch.stack(directions).mul_(own_sizes.view(each_tensor))
            changes.addcmul_(torch.stack(batch), own_growth.view(each_tensor))
            torch._foreach_add_(batch, changes.unbind())

    def _directions(self, weights: list[Tensor], gradients: Sequence[Tensor], prefix: str = "") -> list[Tensor]:
        """Move the two moments of each weight, or of its scale, and give Adam's m / (sqrt(v) + eps)."""
        (beta1, beta2), values = self.spec.betas, list(gradients)
        means = [self.state[weight][f"{prefix}exp_avg"] for weight in weights]
        squares = [self.state[weight][f"{prefix}exp_avg_sq"] for weight in weights]
        torch._foreach_lerp_(means, values, 1 - beta1)
        torch._foreach_mul_(squares, beta2)
        torch._foreach_addcmul_(squares, values, values, 1 - beta2)
        roots = torch._foreach_sqrt(squares)
        torch._foreach_add_(roots, self.spec.eps)
        return list(torch._foreach_div(means, roots))


def _scales(batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    """For each tensor, its RMS and the gradient of the logarithm of its scale."""
    weights, gradients = (torch.stack(each).reshape(len(batch), -1) for each in (batch, _gradients(batch)))
    rms = torch.linalg.vector_norm(weights, dim=1) / math.sqrt(weights.shape[1])
    return rms, weights.mul_(gradients).sum(dim=1)


def _gradients(weights: list[Tensor]) -> list[Tensor]:
    return [weight.grad for weight in weights if weight.grad is not None]
