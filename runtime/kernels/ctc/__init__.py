"""Connectionist temporal classification.

Each backend's `loss(scores, labels, frames, label_counts)` takes `labels` [B, 1 + U], which are the blank and then the
targets, and their log-probabilities `scores` [B, T, 1 + U].
"""

import torch
from torch import Tensor

from runtime.kernels.backends import implementation
from runtime.kernels.checks import Lengths, check_scores, checked_lengths, checked_targets
from runtime.kernels.softmax import frame_scores


def ctc_loss(
    logits: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths, blank: int = 0
) -> Tensor:
    """-log p(targets) for each sequence, [B], from unnormalised `logits` [B, T, V] and padded `targets` [B, U].

    Padding may hold anything. Targets that do not fit into their frames have an infinite loss and a zero gradient.
    """
    check_scores("logits", logits, "B, T, V")
    frames = checked_lengths("input_lengths", input_lengths, logits)
    targets, label_counts = checked_targets(targets, target_lengths, logits, blank)
    labels = torch.nn.functional.pad(targets, (1, 0), value=blank)
    scores = frame_scores(logits, labels, frames)
    return implementation("ctc", scores).loss(scores, labels, frames, label_counts)
