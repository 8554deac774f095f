"""Baum-Welch: the sum over all paths through weighted automata.

Each backend's `forward_backward(scores, trellis, frames, count_edges)` returns `Sums`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from runtime.kernels.automata import Automata
from runtime.kernels.automata.trellis import build_trellis
from runtime.kernels.backends import implementation
from runtime.kernels.bridge import differentiable_loss, new_tensor
from runtime.kernels.checks import Lengths, check_scores, checked_lengths
from runtime.kernels.log_domain import LOG_NEGLIGIBLE
from runtime.padding import valid_mask


class Sums(NamedTuple):
    """A sequence without a path has -inf, -inf and 0."""

    log_likelihoods: Tensor  # [B]
    log_posteriors: Tensor  # [B, T, K], -inf on padding
    edge_counts: Tensor  # [B, E], how often each edge is expected to be taken; zeros unless asked for


def full_sum_loss(logits: Tensor, automata: Automata, input_lengths: Lengths, *, normalize: bool = True) -> Tensor:
    """-log of the sum over each sequence's paths, [B], differentiable in `logits` [B, T, V] and the automata's weights.

    Without `normalize` there is no log-softmax, for log-probabilities that you have scaled or divided by a prior. A
    sequence without a path has an infinite loss and a zero gradient. On a CPU, it keeps 4 bytes for each edge and
    frame of the sequences being worked on.
    """
    check_scores("logits", logits, "B, T, V")
    frames = checked_lengths("input_lengths", input_lengths, logits)
    trellis = build_trellis(automata, logits)
    scores = trellis.scores(logits, frames, normalize)
    with torch.no_grad():
        sums = implementation("full_sum", scores).forward_backward(
            scores, trellis, frames, trellis.weights.requires_grad
        )
    posteriors = torch.threshold_(sums.log_posteriors, LOG_NEGLIGIBLE, -torch.inf).exp_()
    return differentiable_loss(sums.log_likelihoods, (scores, posteriors), (trellis.weights, sums.edge_counts))


@torch.no_grad()
def fast_baum_welch(
    am_scores: Tensor, edges: Tensor, weights: Tensor, start_end_states: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """RETURNN's FastBaumWelch, in which all scores are negative natural logs. It is not differentiable.

    `am_scores` is [T, B, V], `mask` [T, B] is 1 on real frames, and the rest is as in `Automata`. Returns `fwdbwd`
    [T, B, V], the -log posteriors, which are infinite on padding; and `obs_scores` [T, B], which hold the loss in row 0
    and on every real frame. For a sequence without a path that loss is infinite, where RETURNN reports 0. On
    a CPU, posteriors below about 1e-147 may come out as zero.
    """
    check_scores("am_scores", am_scores, "T, B, V")
    costs = am_scores.transpose(0, 1)
    frames = _mask_lengths(mask.to(costs.device), am_scores)
    trellis = build_trellis(Automata(edges, weights, start_end_states), costs)
    scores = trellis.scores(costs, frames, normalize=False).neg_()
    sums = implementation("full_sum", scores).forward_backward(scores, trellis, frames, False)

    fwdbwd = new_tensor(scores, am_scores.shape).fill_(torch.inf)
    labels = trellis.labels.expand(len(fwdbwd), -1, -1)  # a padded column has some real label, hence the minimum
    fwdbwd.scatter_reduce_(2, labels, sums.log_posteriors.neg_().transpose(0, 1), "amin")
    reported = valid_mask(frames.clamp(min=1), len(fwdbwd)).T
    return fwdbwd, torch.where(reported, -sums.log_likelihoods.to(scores.dtype), 0)


def _mask_lengths(mask: Tensor, am_scores: Tensor) -> Tensor:
    if mask.shape != am_scores.shape[:2]:
        raise ValueError(f"mask must have shape [T, B] = {list(am_scores.shape[:2])}, not {list(mask.shape)}.")
    real = mask.T != 0
    frames = real.sum(1)
    if (holes := real != valid_mask(frames, len(mask))).any():
        raise ValueError(f"The mask of sequence {int(holes.nonzero()[0, 0])} has a gap. Real frames must come first.")
    return frames
