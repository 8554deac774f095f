"""Log-softmax, of which only a few labels are kept: the first step of every loss.

A sequence's alignments use few of the V labels, so the log-probabilities of all are never stored.
"""

from torch import Tensor

from runtime.kernels.backends import implementation


def label_scores(logits: Tensor, labels: Tensor, frames: Tensor, positions: Tensor) -> Tensor:
    """Log-probabilities [B, T, P, K] of `labels` [B, P, K] under `logits` [B, T, P, V]. Arguments are not checked.

    P counts a transducer's label positions. Beyond a sequence's `frames` [B] and `positions` [B], scores and gradient
    are zero whatever the logits hold. Logits that are all -inf make every label impossible.
    """
    return implementation("softmax", logits).label_scores(logits, labels, frames, positions)


def frame_scores(logits: Tensor, labels: Tensor, frames: Tensor) -> Tensor:
    """The same without positions: [B, T, K] from `logits` [B, T, V] and `labels` [B, K]."""
    return label_scores(logits.unsqueeze(2), labels.unsqueeze(1), frames, frames.new_ones(len(frames))).squeeze(2)
