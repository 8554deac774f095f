"""Greedy decoding: the likeliest symbol at each step. The score "am" is that of the one path taken."""

import torch
from torch import Tensor

from runtime.search.hypothesis import Hypothesis


def greedy_ctc(log_probs: Tensor, lengths: Tensor) -> list[Hypothesis]:
    """`log_probs` is [B, T, V+1], with the blank last."""
    best, labels = log_probs.max(2)
    inside = torch.arange(labels.shape[1], device=labels.device) < lengths[:, None]
    emitted = inside & (labels != log_probs.shape[2] - 1)
    emitted[:, 1:] &= labels[:, 1:] != labels[:, :-1]
    return _hypotheses(labels, emitted, best.where(inside, 0.0).double().sum(1))


def _hypotheses(labels: Tensor, emitted: Tensor, am: Tensor) -> list[Hypothesis]:
    """`labels` [B, S] count where `emitted` [B, S] is true; `am` is [B]."""
    sequences = [tuple(row[mask].tolist()) for row, mask in zip(labels.cpu(), emitted.cpu(), strict=True)]
    return [
        Hypothesis(sequence, {"am": score, "length": float(len(sequence))})
        for sequence, score in zip(sequences, am.tolist(), strict=True)
    ]
