"""The CTC forward recursion in plain torch, differentiated by autograd."""

import torch
from torch import Tensor

from runtime.kernels.log_domain import as_loss, log_add, precise, shifted


def loss(scores: Tensor, labels: Tensor, frames: Tensor, label_counts: Tensor) -> Tensor:
    # Forward scores [B, 1 + U] of the paths that have emitted u labels, and now stand on the last one or on a blank.
    on_label = precise(scores.new_full(labels.shape, -torch.inf))
    on_blank = on_label.clone()
    on_blank[:, 0] = 0
    repeated = labels == labels.roll(1, 1)
    for t, frame in enumerate(precise(scores).unbind(1)):
        from_label = shifted(on_label).masked_fill(repeated, -torch.inf)
        next_label = log_add(on_label, shifted(on_blank), from_label) + frame
        next_blank = log_add(on_blank, on_label) + frame[:, :1]
        running = (t < frames)[:, None]
        on_label, on_blank = next_label.where(running, on_label), next_blank.where(running, on_blank)
    return as_loss(log_add(on_label, on_blank).gather(1, label_counts[:, None])[:, 0], scores)
