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


def log_sum(scores: Tensor, dim: int) -> Tensor:
    """logsumexp, with a zero gradient where it is -inf."""
    impossible = scores.isneginf().all(dim, keepdim=True)
    total = scores.masked_fill(impossible, 0).logsumexp(dim, keepdim=True)
    return total.masked_fill(impossible, -torch.inf).squeeze(dim)


def log_add(*terms: Tensor) -> Tensor:
    return log_sum(torch.stack(terms), 0)


def shifted(scores: Tensor, steps: int = 1) -> Tensor:
    """Moved towards the end of the last axis, with -inf coming in."""
    return torch.nn.functional.pad(scores, (steps, 0), value=-torch.inf)[..., :-steps]


def as_loss(log_likelihoods: Tensor, scores: Tensor) -> Tensor:
    """The losses [B], with no gradient through the infinite ones. Tied to `scores` even if no frame was read."""
    losses = scores[..., :0].flatten(1).sum(1) - log_likelihoods
    return like_input(losses.masked_fill(losses.isposinf(), torch.inf), scores)
