"""A trellis for the Triton kernels: edges sorted into groups, so that no two threads add to the same place."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.triton_tools import NEGATIVE_INFINITY
from runtime.padding import valid_mask

SLOTS = tl.constexpr(4)  # edges of each group that are read at once


def grouped(trellis: Trellis, groups: Tensor, group_count: int, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
    """The edges, sorted by their `groups` [B, E]. An edge's score will be its weight plus entries of two tables.

    Returns where each group begins [B, group_count + 1]; the edges [B, E, 3], as their index into the `first` table,
    that into the `second`, and their place in the trellis; and their weights [B, E].
    """
    keys, order = groups.where(valid_mask(trellis.edge_counts, groups.shape[1]), group_count).sort(dim=1, stable=True)
    every_group = torch.arange(group_count + 1, device=groups.device).repeat(len(groups), 1)
    edges = torch.stack([first.gather(1, order), second.gather(1, order), order], 2)
    return torch.searchsorted(keys, every_group, out_int32=True), edges.int(), trellis.weights.gather(1, order)


@triton.jit
def grouped_row(
    offsets: tl.tensor, edges: tl.tensor, weights: tl.tensor, row: tl.tensor, group_count: tl.tensor, width: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Where one sequence begins in each of the tensors that `grouped` returns."""
    return offsets + row * (group_count + 1), edges + 3 * row * width, weights + row * width


@triton.jit
def group_bounds(offsets: tl.tensor, groups: tl.tensor, count: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The first edge of each of the `groups`, and how many it has; none for the groups from `count` on."""
    begin = tl.load(offsets + groups, groups < count, 0)
    return begin, tl.load(offsets + groups + 1, groups < count, 0) - begin


@triton.jit
def edge_scores(
    edges: tl.tensor,
    weights: tl.tensor,
    first_table: tl.tensor,
    second_table: tl.tensor,
    begin: tl.tensor,
    sizes: tl.tensor,
    slot: tl.tensor,
) -> tl.tensor:
    """[groups, SLOTS] in float64: the scores of each group's edges from `slot` on, and -inf after its last."""
    slots = slot + tl.arange(0, SLOTS)[None, :]
    edge, real = begin[:, None] + slots, slots < sizes[:, None]
    first = tl.load(first_table + tl.load(edges + 3 * edge, real, 0), real, NEGATIVE_INFINITY)
    second = tl.load(second_table + tl.load(edges + 3 * edge + 1, real, 0), real, 0.0)
    return first + tl.load(weights + edge, real, 0.0) + second
