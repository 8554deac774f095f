"""Scores as natural logs, in torch. torch's own logsumexp has NaN for a gradient where all its terms are -inf."""

import torch
from torch import Tensor

# Smaller probabilities may count as zero. Their products would be denormal numbers, which slow a CPU a hundredfold.
LOG_NEGLIGIBLE = -36.0


def precise(scores: Tensor) -> Tensor:
    """In float64, on every device that has it."""
    return scores.float() if scores.device.type == "mps" else scores.double()


def like_input(result: Tensor, scores: Tensor) -> Tensor:
    """In float32, unless `scores` came in float64."""
    return result.to(torch.promote_types(scores.dtype, torch.float32))


def certain(states: Tensor, state_count: int) -> Tensor:
    """Scores [B, state_count] that are 0 in each sequence's one of `states` [B], and -inf elsewhere."""
    return precise(torch.arange(state_count, device=states.device) == states[:, None]).log()


def log_add(*terms: Tensor) -> Tensor:
    """logsumexp of the `terms`, with a zero gradient where it is -inf."""
    stacked = torch.stack(terms)
    impossible = stacked.isneginf().all(0)
    return stacked.masked_fill(impossible, 0).logsumexp(0).masked_fill(impossible, -torch.inf)


def shifted(scores: Tensor) -> Tensor:
    """Moved by one towards the end of the last axis, with -inf coming in."""
    return torch.nn.functional.pad(scores, (1, 0), value=-torch.inf)[..., :-1]


def as_loss(log_likelihoods: Tensor, scores: Tensor) -> Tensor:
    """The losses [B], with no gradient through the infinite ones. Tied to `scores` even if no frame was read."""
    losses = scores[..., :0].flatten(1).sum(1) - log_likelihoods
    return like_input(losses.masked_fill(losses.isposinf(), torch.inf), scores)
