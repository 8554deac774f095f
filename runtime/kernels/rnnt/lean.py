"""The exact transducer loss without the [B, T, U + 1, V] tensor.

The joint network runs on one chunk of the lattice at a time, and only two scores of each cell are kept. Nearly all
alignments go through a few of the cells, the more so the better the model is. So the first pass keeps nothing for the
gradient, and the joint network runs again on the cells that matter.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from runtime.kernels.backends import implementation
from runtime.kernels.bridge import differentiable_loss
from runtime.kernels.checks import Lengths, checked_lengths, checked_targets
from runtime.kernels.rnnt import Joint, cell_logits, check_inputs, check_positions, choices, rnnt_loss
from runtime.kernels.softmax import label_scores
from runtime.padding import zero_padding

_CPU_CHUNK_CELLS = 2048
_GPU_CHUNK_CELLS = 65536  # smaller chunks would take longer to launch than to compute
# A cell's occupancy bounds the gradient of its logits. Added to a likely cell's, this much is lost to rounding.
_LEAST_OCCUPANCY = 1e-8


class _Lattices(NamedTuple):
    """What the lattices of some sequences are computed from."""

    encoded: Tensor  # [B, T, E]
    predicted: Tensor  # [B, U + 1, P]
    labels: Tensor  # [B, U + 1, 2]
    frames: Tensor  # [B]
    positions: Tensor  # [B]


def lean_rnnt_loss(
    encoded: Tensor,
    predicted: Tensor,
    joint: Joint,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    *,
    monotonic: bool = False,
    chunk_cells: int | None = None,
) -> Tensor:
    """`rnnt_loss(joint(encoded[:, :, None], predicted[:, None]), ...)` in a fraction of the memory.

    `encoded` is [B, T, E] and `predicted` is [B, U + 1, P]. `joint` gets slices [b, t, 1, E] and [b, 1, u, P], and
    returns logits [b, t, u, V]; it may use dropout, but must treat each cell by itself. A chunk has up to `chunk_cells`
    cells (b * t * u), and at least one frame. Project both inputs beforehand, so that `joint` does not repeat that.

    For the gradient, `joint` runs again on the cells that hold over 1e-8 of the alignments, or with dropout on all.
    """
    check_inputs(encoded, predicted)
    if chunk_cells is None:
        chunk_cells = _CPU_CHUNK_CELLS if encoded.is_cpu else _GPU_CHUNK_CELLS
    frames = checked_lengths("input_lengths", input_lengths, encoded)
    random_state = _random_state(encoded.device)
    with torch.no_grad():
        sample = _logits(joint, encoded[:, :1], predicted[:, :1])  # tells how many classes there are
    has_dropout = _random_state(encoded.device) != random_state
    targets, label_counts = checked_targets(targets, target_lengths, sample, blank)
    check_positions("predicted", predicted.shape[1], targets)

    # A NaN in the padding would reach the weights, even under a zero gradient.
    encoded, predicted = zero_padding(encoded, frames), zero_padding(predicted, label_counts + 1)
    if encoded.shape[:2].numel() * predicted.shape[1] <= chunk_cells:
        return rnnt_loss(_logits(joint, encoded, predicted), targets, frames, label_counts, blank, monotonic=monotonic)

    lattices = _Lattices(encoded, predicted, choices(targets, blank), frames, label_counts + 1)
    # Only a run on the very same chunks drops the same units again, so dropout takes every cell into the gradient.
    in_two_passes = torch.is_grad_enabled() and not has_dropout
    with torch.set_grad_enabled(torch.is_grad_enabled() and has_dropout):
        scores = _lattice_scores(joint, chunk_cells, lattices)
    backend = implementation("rnnt", scores)
    if not in_two_passes:
        return backend.loss(scores, frames, label_counts, monotonic)
    log_likelihoods, posteriors = backend.forward_backward(scores, frames, label_counts, monotonic)
    scores = _occupied_scores(joint, chunk_cells, lattices, posteriors.sum(3))
    return differentiable_loss(log_likelihoods, (scores, posteriors))


def _random_state(device: torch.device) -> list[bytes]:
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    return [state.numpy().tobytes() for state in states]


def _lattice_scores(joint: Joint, chunk_cells: int, lattices: _Lattices) -> Tensor:
    """The scores [B, T, U + 1, 2] of all cells. On a CPU, most padding is skipped."""
    encoded, predicted, labels, frames, positions = lattices
    if encoded.is_cuda:  # reading the lengths would wait for the GPU
        frame_counts, position_counts = [encoded.shape[1]] * len(encoded), [predicted.shape[1]] * len(encoded)
    else:
        frame_counts, position_counts = frames.tolist(), positions.tolist()
    sizes = _group_sizes(frame_counts, position_counts, chunk_cells)
    groups, first = [], 0
    for size in sizes:
        rows = slice(first, first + size)
        length, width = max(1, *frame_counts[rows]), max(position_counts[rows])
        inputs = encoded[rows, :length], predicted[rows, :width], labels[rows, :width], frames[rows], positions[rows]
        padding = (0, 0, 0, predicted.shape[1] - width, 0, encoded.shape[1] - length)
        groups.append(torch.nn.functional.pad(_group_scores(joint, chunk_cells, _Lattices(*inputs)), padding))
        first += size
    return torch.cat(groups)


def _group_sizes(frames: list[int], positions: list[int], chunk_cells: int) -> list[int]:
    """Cuts the batch into runs of sequences that fit into a chunk together. A longer sequence goes alone."""
    sizes, first = [], 0
    for end in range(2, len(frames) + 1):
        if (end - first) * max(frames[first:end]) * max(positions[first:end]) > chunk_cells:
            sizes.append(end - 1 - first)
            first = end - 1
    return [*sizes, len(frames) - first]


def _group_scores(joint: Joint, chunk_cells: int, lattices: _Lattices) -> Tensor:
    """The scores [b, t, u, 2] of a run of sequences."""
    encoded, predicted, labels, frames, positions = lattices
    step = max(1, chunk_cells // predicted.shape[:2].numel())

    def chunk_scores(encoded_chunk: Tensor, predicted: Tensor, start: int) -> Tensor:
        real_frames = (frames - start).clamp(0, encoded_chunk.shape[1])
        return label_scores(_logits(joint, encoded_chunk, predicted), labels, real_frames, positions)

    chunks = [
        checkpoint(chunk_scores, chunk, predicted, index * step, use_reentrant=False)
        for index, chunk in enumerate(encoded.split(step, 1))
    ]
    return torch.cat(chunks, 1)


def _occupied_scores(joint: Joint, chunk_cells: int, lattices: _Lattices, occupancy: Tensor) -> Tensor:
    """Differentiable scores [B, T, U + 1, 2] where `occupancy` [B, T, U + 1] is not negligible, and zeros elsewhere."""
    encoded, predicted, labels, _, _ = lattices
    _, length, width = occupancy.shape
    occupied = (occupancy > _LEAST_OCCUPANCY).flatten()
    occupied[:1].fill_(True)  # even a batch without any alignment gives each weight a gradient
    cells = occupied.nonzero()[:, 0]  # [N]

    def chunk_scores(chunk: Tensor, encoded: Tensor, predicted: Tensor) -> Tensor:
        frame_rows, label_rows = chunk // width, chunk // (length * width) * width + chunk % width  # [n]
        frames = encoded.flatten(0, 1).index_select(0, frame_rows)  # [n, E]
        predictions = predicted.flatten(0, 1).index_select(0, label_rows)  # [n, P]
        logits = _logits(joint, frames[:, None], predictions[:, None])  # [n, 1, 1, V]
        wanted, one = labels.flatten(0, 1).index_select(0, label_rows), chunk.new_ones(1)
        return label_scores(logits.reshape(1, 1, len(chunk), -1), wanted[None], one, one * len(chunk))[0, 0]

    chunks = [
        checkpoint(chunk_scores, chunk, encoded, predicted, use_reentrant=False) for chunk in cells.split(chunk_cells)
    ]
    scores = torch.cat(chunks)  # [N, 2]
    return scores.new_zeros(len(occupied), 2).index_copy(0, cells, scores).view(*occupancy.shape, 2)


def _logits(joint: Joint, encoded: Tensor, predicted: Tensor) -> Tensor:
    return cell_logits(joint, encoded[:, :, None], predicted[:, None])
