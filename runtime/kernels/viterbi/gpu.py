"""Viterbi in Triton. One program takes one sequence."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.automata.gpu import SLOTS, edge_scores, group_bounds, grouped, grouped_row
from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.log_domain import certain
from runtime.kernels.triton_tools import NEGATIVE_INFINITY, block_for, launch


def best_paths(scores: Tensor, trellis: Trellis, frames: Tensor) -> tuple[Tensor, Tensor]:
    batch, length, columns = scores.shape
    states, width = trellis.most_states, trellis.weights.shape[1]
    offsets, edges, weights = grouped(trellis, trellis.targets, states, trellis.sources, trellis.columns)
    best = certain(trellis.starts, states)[:, None].repeat(1, 2, 1)  # even and odd frames take turns
    last_edges = edges.new_empty(batch, length, states)
    tensors = scores.contiguous(), offsets, edges, weights, frames, best, last_edges
    launch(_sweep, (batch,), *tensors, length, states, columns, width, **block_for(states, most=512))

    totals = best[torch.arange(batch, device=best.device), frames % 2, trellis.ends]
    paths = frames.new_full((batch, length), -1)
    tensors_back = last_edges, edges, frames.where(totals > -torch.inf, 0), trellis.ends, paths
    launch(_trace_back, (batch,), *tensors_back, length, states, width, num_warps=1)
    return totals, paths


@triton.jit(do_not_specialize=["length", "states", "columns", "width"])
def _sweep(
    scores: tl.tensor,
    offsets: tl.tensor,
    edges: tl.tensor,
    weights: tl.tensor,
    frames: tl.tensor,
    best: tl.tensor,
    last_edges: tl.tensor,
    length: tl.tensor,
    states: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b = tl.program_id(0).to(tl.int64)
    offsets, edges, weights = grouped_row(offsets, edges, weights, b, states, width)
    frame_count = tl.load(frames + b)
    t = 0
    while t < frame_count:
        before, after = best + (2 * b + t % 2) * states, best + (2 * b + 1 - t % 2) * states
        frame = scores + (b * length + t) * columns
        first = 0
        while first < states:
            state = first + tl.arange(0, BLOCK)
            begin, sizes = group_bounds(offsets, state, states)
            score, edge = _best_edges(edges, weights, before, frame, begin, sizes, BLOCK)
            tl.store(after + state, score, state < states)
            tl.store(last_edges + (b * length + t) * states + state, edge, state < states)
            first += BLOCK
        tl.debug_barrier()  # the next frame reads what other threads have written
        t += 1


@triton.jit
def _best_edges(
    edges: tl.tensor,
    weights: tl.tensor,
    before: tl.tensor,
    frame: tl.tensor,
    begin: tl.tensor,
    sizes: tl.tensor,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The best score in each of a block of groups, and the first edge that has it."""
    best, winner, most = tl.full([BLOCK], NEGATIVE_INFINITY, tl.float64), begin, tl.max(sizes)
    slot = 0
    while slot < most:
        values = edge_scores(edges, weights, before, frame, begin, sizes, slot)
        score = tl.max(values, 1)
        place = tl.min(tl.where(values == score[:, None], tl.arange(0, SLOTS)[None, :], SLOTS), 1)
        better = score > best
        best, winner = tl.where(better, score, best), tl.where(better, begin + slot + place, winner)
        slot += SLOTS
    return best, winner


@triton.jit(do_not_specialize=["length", "states", "width"])
def _trace_back(
    last_edges: tl.tensor,
    edges: tl.tensor,
    frames: tl.tensor,
    ends: tl.tensor,
    paths: tl.tensor,
    length: tl.tensor,
    states: tl.tensor,
    width: tl.tensor,
) -> None:
    b = tl.program_id(0).to(tl.int64)
    t, state = tl.load(frames + b), tl.load(ends + b).to(tl.int32)
    while t > 0:
        t -= 1
        edge = edges + 3 * (b * width + tl.load(last_edges + (b * length + t) * states + state))
        state = tl.load(edge)
        tl.store(paths + b * length + t, tl.load(edge + 2))
