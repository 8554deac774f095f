"""Muon (Jordan et al., 2024), with the step size of Liu et al. (2025), which lets it share AdamW's learning rate.

torch has a Muon too. That one takes nothing but matrices, one at a time and in bfloat16, which most CPUs emulate.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from runtime import specs
from runtime.training.protocols import ParameterGroups

_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # in x, x^3 and x^5: it drives small singular values up fastest
_ADAM_RMS = 0.2  # of a typical update of AdamW, in units of the learning rate


class Muon(torch.optim.Optimizer):
    def __init__(self, spec: specs.Muon, params: ParameterGroups) -> None:
        # The group that is spared weight decay has the biases, norms and embeddings.
        groups = [{**group, "has_matrices": "weight_decay" not in group} for group in params]
        super().__init__(groups, {"lr": 0.0, "weight_decay": spec.weight_decay})
        self.spec = spec

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape, others = defaultdict(list), []
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if group["has_matrices"] and min(parameter.shape[:2]) > 1:  # not a depthwise convolution
                    by_shape[parameter.shape].append(parameter)
                else:
                    others.append(parameter)
            for matrices in by_shape.values():
                self._orthogonal_step(matrices, group["lr"], group["weight_decay"])
            if others:
                self._adam_step(others, group["lr"], group["weight_decay"])

    def _orthogonal_step(self, weights: list[Any], rate: float, weight_decay: float) -> None:
        """For weights of one shape. A convolution counts as a matrix [outputs, inputs * kernel]."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        momenta = [self.state[weight]["momentum_buffer"] for weight in weights]
        gradients = [weight.grad for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - self.spec.momentum)
        nesterov = torch.stack(gradients).lerp_(torch.stack(momenta), self.spec.momentum)  # [N, outputs, ...]
        updates = orthogonalize(nesterov.flatten(2), self.spec.iterations)  # [N, outputs, inputs]
        size = _ADAM_RMS * math.sqrt(max(updates.shape[1:]))
        torch._foreach_mul_(weights, 1 - rate * weight_decay)
        torch._foreach_add_(weights, updates.reshape(nesterov.shape).unbind(), alpha=-rate * size)

    def _adam_step(self, weights: list[Any], rate: float, weight_decay: float) -> None:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
                state["step"] = torch.zeros((), device=weight.device)
            state["step"] = state["step"].to(weight.device)  # torch restores it on the CPU
        adamw(
            weights,
            [weight.grad for weight in weights],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=True,
            amsgrad=False,
            beta1=self.spec.betas[0],
            beta2=self.spec.betas[1],
            lr=rate,
            weight_decay=weight_decay,
            eps=1e-8,
            maximize=False,
        )


def orthogonalize(matrices: Tensor, iterations: int) -> Tensor:
    """[N, rows, columns] with the same singular vectors, and singular values near 1, by Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:  # the Gram matrix is smaller this way round
        return orthogonalize(matrices.mT, iterations).mT
    linear, cubic, quintic = _POLYNOMIAL
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)  # no singular value is above 1
    for _ in range(iterations):
        gram = x @ x.mT  # [N, rows, rows]
        higher_terms = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        x = torch.baddbmm(x, higher_terms, x, beta=linear)
    return x
