"""Baum-Welch in plain torch.

Its three steps are the same: give every edge a score, and log-add the edges in groups. Grouped by target they give the
forward scores, by source the backward scores, and by label the posteriors.
"""

import torch
from torch import Tensor

from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.full_sum import Sums
from runtime.kernels.log_domain import certain, precise
from runtime.padding import valid_mask


def forward_backward(scores: Tensor, trellis: Trellis, frames: Tensor, count_edges: bool) -> Sums:
    states, real_edges = trellis.most_states, valid_mask(trellis.edge_counts, trellis.weights.shape[1])

    def edge_scores(t: int) -> Tensor:
        return (precise(scores[:, t].gather(1, trellis.columns)) + trellis.weights).where(real_edges, -torch.inf)

    forward = [certain(trellis.starts, states)]
    for t in range(scores.shape[1]):
        advanced = _log_sums(forward[t].gather(1, trellis.sources) + edge_scores(t), trellis.targets, states)
        forward.append(advanced.where((t < frames)[:, None], forward[t]))
    total = forward[-1].gather(1, trellis.ends[:, None])

    log_posteriors, edge_counts = torch.empty_like(scores), torch.zeros_like(trellis.weights)
    backward = certain(trellis.ends, states)
    for t in reversed(range(scores.shape[1])):
        running = (t < frames)[:, None] & total.isfinite()
        ahead = edge_scores(t) + backward.gather(1, trellis.targets)
        through = (forward[t].gather(1, trellis.sources) + ahead - total).where(running, -torch.inf)
        log_posteriors[:, t] = _log_sums(through, trellis.columns, scores.shape[2])
        if count_edges:
            edge_counts += through.exp()
        backward = _log_sums(ahead, trellis.sources, states).where(running, backward)
    return Sums(total[:, 0], log_posteriors, edge_counts)


def _log_sums(values: Tensor, groups: Tensor, group_count: int) -> Tensor:
    """[B, group_count]: the logsumexp of the `values` [B, E] in each of the `groups` [B, E]."""
    lowest = values.new_full((len(values), group_count), torch.finfo(values.dtype).min)
    largest = lowest.scatter_reduce(1, groups, values, "amax")
    return largest + torch.zeros_like(largest).scatter_add(1, groups, (values - largest.gather(1, groups)).exp()).log()
