"""Log-softmax and gather, in plain torch."""

import torch
from torch import Tensor

from runtime.kernels.log_domain import like_input
from runtime.padding import valid_mask


def label_scores(logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
    real = (
        valid_mask(frames, logits.shape[1])[:, :, None, None] & valid_mask(positions, logits.shape[2])[:, None, :, None]
    )
    impossible = logits.isneginf().all(-1, keepdim=True)
    log_probs = like_input(logits, logits).where(real & ~impossible, 0).log_softmax(-1)
    scores = log_probs.gather(-1, labels[:, None].expand(-1, logits.shape[1], -1, -1))
    return scores.masked_fill(impossible, -torch.inf).where(real, 0)
