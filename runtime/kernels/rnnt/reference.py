"""The transducer's forward recursion in plain torch, differentiated by autograd."""

import torch
from torch import Tensor

from runtime.kernels.log_domain import as_loss, log_add, precise, shifted


def loss(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> Tensor:
    steps = frames if monotonic else frames + label_counts
    forward = precise(scores.new_full((len(scores), scores.shape[2]), -torch.inf))  # [B, U + 1]
    forward[:, 0] = 0
    for n, step in enumerate(precise(scores if monotonic else _by_step(scores, frames)).unbind(1)):
        advanced = log_add(forward + step[..., 0], shifted(forward + step[..., 1]))
        forward = advanced.where((n < steps)[:, None], forward)
    return as_loss(forward.gather(1, label_counts[:, None])[:, 0], scores)


def forward_backward(scores: Tensor, frames: Tensor, label_counts: Tensor, monotonic: bool) -> tuple[Tensor, Tensor]:
    with torch.inference_mode(False), torch.enable_grad():
        leaf = scores.detach().clone().requires_grad_()
        log_likelihoods = -loss(leaf, frames.clone(), label_counts.clone(), monotonic)
        (posteriors,) = torch.autograd.grad(log_likelihoods.sum(), leaf)
    return log_likelihoods.detach(), posteriors


def _by_step(scores: Tensor, frames: Tensor) -> Tensor:
    """[B, T + U, U + 1, 2]: column u is delayed by u steps, and is -inf before the first frame and after the last."""
    length, positions = scores.shape[1:3]
    u = torch.arange(positions, device=scores.device)
    t = torch.arange(length + positions - 1, device=scores.device)[:, None] - u
    real = (t >= 0) & (t < frames[:, None, None])
    padded = torch.nn.functional.pad(scores, (0, 0, 0, 0, 0, 1))  # there may be no frame at all
    return padded[:, t.clamp(0, length), u].where(real[..., None], -torch.inf)
