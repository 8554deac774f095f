"""The transducer loss, standard and monotonic.

Each backend's `loss(scores, frames, label_counts, monotonic)` takes log-probabilities [B, T, U + 1, 2]: of the blank
and of the next target, at frame t after u targets. Its `forward_backward` takes the same, and returns log-likelihoods
[B] and the posterior of each score, outside autograd.

Both topologies are one recursion, each of whose steps emits a blank or a label. In the monotonic one every step takes a
frame, so step n reads frame n. In the standard one only blanks do, so after u labels step n reads frame n - u.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from runtime.kernels.backends import implementation
from runtime.kernels.checks import Lengths, check_scores, checked_lengths, checked_targets
from runtime.kernels.softmax import label_scores

Joint = Callable[[Tensor, Tensor], Tensor]


def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    *,
    monotonic: bool = False,
) -> Tensor:
    """-log p(targets) for each sequence, [B], from unnormalised `logits` [B, T, U + 1, V] and `targets` [B, U].

    If `monotonic`, each frame emits exactly one symbol, so more targets than frames have an infinite loss (and a zero
    gradient). Padding may hold anything.
    """
    check_scores("logits", logits, "B, T, U + 1, V")
    frames = checked_lengths("input_lengths", input_lengths, logits)
    targets, label_counts = checked_targets(targets, target_lengths, logits, blank)
    check_positions("logits", logits.shape[2], targets)
    scores = label_scores(logits, choices(targets, blank), frames, label_counts + 1)
    return implementation("rnnt", scores).loss(scores, frames, label_counts, monotonic)


def check_inputs(encoded: Tensor, predicted: Tensor) -> None:
    check_scores("encoded", encoded, "B, T, E")
    check_scores("predicted", predicted, "B, U + 1, P")
    if len(predicted) != len(encoded):
        raise ValueError(f"encoded has {len(encoded)} sequences, but predicted has {len(predicted)}.")


def check_positions(name: str, positions: int, targets: Tensor) -> None:
    if positions != targets.shape[1] + 1:
        raise ValueError(
            f"{name} has {positions} label positions, but targets of shape {list(targets.shape)} need "
            f"{targets.shape[1] + 1}: one before the first label, and one after each."
        )


def choices(targets: Tensor, blank: int) -> Tensor:
    """[B, U + 1, 2]: the blank, and the target that is due."""
    due = torch.nn.functional.pad(targets, (0, 1), value=blank)
    return torch.stack([torch.full_like(due, blank), due], 2)


def cell_logits(joint: Joint, encoded: Tensor, predicted: Tensor) -> Tensor:
    """[b, t, u, V] from `encoded` [b, t, 1, E] and `predicted` [b, 1 or t, u, P]."""
    logits = joint(encoded, predicted)
    cells = [*encoded.shape[:2], predicted.shape[2]]
    if list(logits.shape[:-1]) != cells:
        raise ValueError(f"The joint network must return logits of shape {cells} + [V], not {list(logits.shape)}.")
    return logits
