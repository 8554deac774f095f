"""Baum-Welch in Triton. A sequence's forward and backward sweep run side by side, and then all frames' posteriors."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.automata.gpu import SLOTS, edge_scores, group_bounds, grouped, grouped_row
from runtime.kernels.automata.trellis import Trellis
from runtime.kernels.full_sum import Sums
from runtime.kernels.log_domain import certain
from runtime.kernels.triton_tools import block_for, launch

_SIZES = ["length", "states", "columns", "width"]


def forward_backward(scores: Tensor, trellis: Trellis, frames: Tensor, count_edges: bool) -> Sums:
    scores = scores.contiguous()
    batch, length, columns = scores.shape
    states, width = trellis.most_states, trellis.weights.shape[1]
    sizes = length, states, columns, width
    sequence = torch.arange(batch, device=scores.device)

    sweeps = scores.new_full((2, batch, length + 1, states), -torch.inf, dtype=torch.float64)
    forward, backward = sweeps
    forward[:, 0], backward[sequence, frames] = certain(trellis.starts, states), certain(trellis.ends, states)
    into = grouped(trellis, trellis.targets, states, trellis.sources, trellis.columns)
    out_of = grouped(trellis, trellis.sources, states, trellis.targets, trellis.columns)
    both = [torch.stack(pair) for pair in zip(into, out_of, strict=True)]
    launch(_sweep, (batch, 2), scores, *both, frames, sweeps, *sizes, **block_for(states, most=512))

    totals = forward[sequence, frames, trellis.ends]
    possible_frames = frames.where(totals.isfinite(), 0)
    backward -= totals[:, None, None]  # divides every path by the sum of all
    log_posteriors = torch.full_like(scores, -torch.inf)
    by_column = grouped(trellis, trellis.columns, columns, trellis.sources, trellis.targets)
    tensors = scores, *by_column, possible_frames, forward, backward, log_posteriors
    launch(_label_posteriors, (length, batch), *tensors, *sizes, **block_for(columns, most=128))

    edge_counts = torch.zeros_like(trellis.weights)
    if count_edges:
        edges = torch.stack([trellis.sources, trellis.targets, trellis.columns], 2)
        tensors = scores, edges, trellis.weights, possible_frames, forward, backward, edge_counts
        launch(_count_edges, (triton.cdiv(width, 128), batch), *tensors, *sizes, **block_for(128))
    return Sums(totals, log_posteriors, edge_counts.where(trellis.weights > -torch.inf, 0))


@triton.jit(do_not_specialize=_SIZES)
def _sweep(
    scores: tl.tensor,
    offsets: tl.tensor,
    edges: tl.tensor,
    weights: tl.tensor,
    frames: tl.tensor,
    sweeps: tl.tensor,
    length: tl.tensor,
    states: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, backwards = tl.program_id(0).to(tl.int64), tl.program_id(1)
    sweep = backwards * tl.num_programs(0) + b
    offsets, edges, weights = grouped_row(offsets, edges, weights, sweep, states, width)
    frame_count = tl.load(frames + b)
    step = 0
    while step < frame_count:
        t = tl.where(backwards == 1, frame_count - 1 - step, step)
        before = sweeps + (sweep * (length + 1) + t + backwards) * states
        after = sweeps + (sweep * (length + 1) + t + 1 - backwards) * states
        frame = scores + (b * length + t) * columns
        first = 0
        while first < states:
            state = first + tl.arange(0, BLOCK)
            begin, sizes = group_bounds(offsets, state, states)
            tl.store(after + state, _log_sums(edges, weights, before, frame, begin, sizes, BLOCK), state < states)
            first += BLOCK
        tl.debug_barrier()  # the next step reads what other threads have written
        step += 1


@triton.jit(do_not_specialize=_SIZES)
def _label_posteriors(
    scores: tl.tensor,
    offsets: tl.tensor,
    edges: tl.tensor,
    weights: tl.tensor,
    frames: tl.tensor,
    forward: tl.tensor,
    backward: tl.tensor,
    log_posteriors: tl.tensor,
    length: tl.tensor,
    states: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    t, b = tl.program_id(0), tl.program_id(1).to(tl.int64)
    if t < tl.load(frames + b):
        offsets, edges, weights = grouped_row(offsets, edges, weights, b, columns, width)
        before, after = forward + (b * (length + 1) + t) * states, backward + (b * (length + 1) + t + 1) * states
        first = 0
        while first < columns:
            column = first + tl.arange(0, BLOCK)
            begin, sizes = group_bounds(offsets, column, columns)
            cells = (b * length + t) * columns + column
            around = _log_sums(edges, weights, before, after, begin, sizes, BLOCK)
            tl.store(log_posteriors + cells, around + tl.load(scores + cells, sizes > 0, 0.0), sizes > 0)
            first += BLOCK


@triton.jit(do_not_specialize=_SIZES)
def _count_edges(
    scores: tl.tensor,
    edges: tl.tensor,
    weights: tl.tensor,
    frames: tl.tensor,
    forward: tl.tensor,
    backward: tl.tensor,
    edge_counts: tl.tensor,
    length: tl.tensor,
    states: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    index, b = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1).to(tl.int64)
    edge = b * width + tl.minimum(index, width - 1)
    source, target, column = tl.load(edges + 3 * edge), tl.load(edges + 3 * edge + 1), tl.load(edges + 3 * edge + 2)
    weight, frame_count = tl.load(weights + edge), tl.load(frames + b)
    counts = tl.zeros([BLOCK], tl.float32)
    t = 0
    while t < frame_count:
        row = (b * (length + 1) + t) * states
        around = tl.load(forward + row + source) + tl.load(backward + row + states + target)
        counts += tl.exp((around + weight + tl.load(scores + (b * length + t) * columns + column)).to(tl.float32))
        t += 1
    tl.store(edge_counts + edge, counts, index < width)


@triton.jit
def _log_sums(
    edges: tl.tensor,
    weights: tl.tensor,
    first_table: tl.tensor,
    second_table: tl.tensor,
    begin: tl.tensor,
    sizes: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """The logsumexp of the edges' scores in each of a block of groups."""
    largest = tl.full([BLOCK], -1e300, tl.float64)  # unlike -inf, it can be subtracted from -inf
    total, most = tl.zeros([BLOCK], tl.float32), tl.max(sizes)
    slot = 0
    while slot < most:
        values = edge_scores(edges, weights, first_table, second_table, begin, sizes, slot)
        raised = tl.maximum(largest, tl.max(values, 1))
        added = tl.sum(tl.exp((values - raised[:, None]).to(tl.float32)), 1)
        total, largest = total * tl.exp((largest - raised).to(tl.float32)) + added, raised
        slot += SLOTS
    return largest + tl.log(total)
