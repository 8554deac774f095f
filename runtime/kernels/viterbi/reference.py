"""Viterbi in plain torch."""

import torch
from torch import Tensor

from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.log_domain import certain
from runtime.padding import valid_mask


def best_paths(scores: Tensor, trellis: Trellis, frames: Tensor) -> tuple[Tensor, Tensor]:
    width = trellis.weights.shape[1]
    edge, real_edges = torch.arange(width, device=scores.device), valid_mask(trellis.edge_counts, width)
    best, last_edges = certain(trellis.starts, trellis.most_states), []
    for t, frame in enumerate(scores.unbind(1)):
        arriving = best.gather(1, trellis.sources) + trellis.weights + frame.gather(1, trellis.columns)
        arriving = arriving.where(real_edges, -torch.inf)
        advanced = torch.full_like(best, -torch.inf).scatter_reduce(1, trellis.targets, arriving, "amax")
        winners = edge.where(arriving == advanced.gather(1, trellis.targets), width - 1)
        last_edges.append(edge.new_full(best.shape, width - 1).scatter_reduce(1, trellis.targets, winners, "amin"))
        best = advanced.where((t < frames)[:, None], best)

    state = trellis.ends[:, None]
    totals, paths = best.gather(1, state), edge.new_empty(scores.shape[:2])
    for t in reversed(range(scores.shape[1])):
        running, taken = (t < frames)[:, None] & (totals > -torch.inf), last_edges[t].gather(1, state)
        paths[:, t, None] = taken.where(running, -1)
        state = trellis.sources.gather(1, taken).where(running, state)
    return totals[:, 0], paths
