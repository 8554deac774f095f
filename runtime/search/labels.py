"""Label sequences as decoders take them."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime.padding import zero_padding


def padded_labels(sequences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """[N, U] and the lengths [N]."""
    lengths = [len(labels) for labels in sequences]
    longest = max(lengths)
    rows = [[*labels, *[0] * (longest - len(labels))] for labels in sequences]
    return torch.tensor(rows, dtype=torch.long, device=device), torch.tensor(lengths, device=device)


def with_start(targets: Tensor, num_classes: int) -> Tensor:
    """A decoder's inputs [B, U+1] for the labels [B, U]."""
    return F.pad(targets, (1, 0), value=num_classes - 1)


def label_losses(logits: Tensor, targets: Tensor, lengths: Tensor, smoothing: float = 0.0) -> Tensor:
    """[B, U+1]: the cross entropy of each label of `targets` [B, U] and of the end that follows; zero on padding."""
    wanted = F.pad(targets, (0, 1)).scatter(1, lengths[:, None], logits.shape[2] - 1)
    losses = F.cross_entropy(
        logits.flatten(0, 1).float(), wanted.flatten(), reduction="none", label_smoothing=smoothing
    )
    return zero_padding(losses.view(wanted.shape), lengths + 1)
