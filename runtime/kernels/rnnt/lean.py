"""The exact transducer loss without the [B, T, U + 1, V] tensor.

The joint network runs on one chunk of the lattice at a time, and only two scores of each cell are kept. The backward
pass runs it again, chunk by chunk. That costs a second forward pass of the joint network, and skips most padding.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from runtime.kernels.backends import implementation
from runtime.kernels.checks import Lengths, check_scores, checked_lengths, checked_targets, within
from runtime.kernels.rnnt import check_positions, choices, rnnt_loss
from runtime.kernels.softmax import label_scores

Joint = Callable[[Tensor, Tensor], Tensor]

_CPU_CHUNK_CELLS = 2048
_GPU_CHUNK_CELLS = 65536  # smaller chunks would take longer to launch than to compute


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
    """
    check_scores("encoded", encoded, "B, T, E")
    check_scores("predicted", predicted, "B, U + 1, P")
    if len(predicted) != len(encoded):
        raise ValueError(f"encoded has {len(encoded)} sequences, but predicted has {len(predicted)}.")
    if chunk_cells is None:
        chunk_cells = _CPU_CHUNK_CELLS if encoded.is_cpu else _GPU_CHUNK_CELLS
    frames = checked_lengths("input_lengths", input_lengths, encoded)
    with torch.no_grad():
        sample = _logits(joint, encoded[:, :1], predicted[:, :1])  # tells how many classes there are
    targets, label_counts = checked_targets(targets, target_lengths, sample, blank)
    check_positions("predicted", predicted.shape[1], targets)

    # A NaN in the padding would reach the joint network's weights, even under a zero gradient.
    encoded = encoded.where(within(frames, encoded.shape[1])[..., None], 0)
    predicted = predicted.where(within(label_counts + 1, predicted.shape[1])[..., None], 0)
    if encoded.shape[:2].numel() * predicted.shape[1] <= chunk_cells:
        return rnnt_loss(_logits(joint, encoded, predicted), targets, frames, label_counts, blank, monotonic=monotonic)

    sizes = _group_sizes(frames.tolist(), (label_counts + 1).tolist(), chunk_cells)
    columns = encoded, predicted, choices(targets, blank), frames, label_counts + 1
    groups = zip(*(column.split(sizes) for column in columns), strict=True)
    scores = torch.cat([_group_scores(joint, chunk_cells, *group) for group in groups])
    return implementation("rnnt", scores).loss(scores, frames, label_counts, monotonic)


def _group_sizes(frames: list[int], positions: list[int], chunk_cells: int) -> list[int]:
    """Cuts the batch into runs of sequences that fit into a chunk together. A longer sequence goes alone."""
    sizes, first = [], 0
    for end in range(2, len(frames) + 1):
        if (end - first) * max(frames[first:end]) * max(positions[first:end]) > chunk_cells:
            sizes.append(end - 1 - first)
            first = end - 1
    return [*sizes, len(frames) - first]


def _group_scores(
    joint: Joint,
    chunk_cells: int,
    encoded: Tensor,
    predicted: Tensor,
    labels: Tensor,
    frames: Tensor,
    positions: Tensor,
) -> Tensor:
    """The scores [b, T, U + 1, 2] of a run of sequences."""
    length, width = max(1, int(frames.max())), int(positions.max())
    step = max(1, chunk_cells // (len(encoded) * width))

    def chunk_scores(encoded_chunk: Tensor, used_positions: Tensor, start: int) -> Tensor:
        real_frames = (frames - start).clamp(0, encoded_chunk.shape[1])
        return label_scores(_logits(joint, encoded_chunk, used_positions), labels[:, :width], real_frames, positions)

    chunks = [
        checkpoint(chunk_scores, chunk, predicted[:, :width], index * step, use_reentrant=False)
        for index, chunk in enumerate(encoded[:, :length].split(step, 1))
    ]
    padding = (0, 0, 0, predicted.shape[1] - width, 0, encoded.shape[1] - length)
    return torch.nn.functional.pad(torch.cat(chunks, 1), padding)


def _logits(joint: Joint, encoded: Tensor, predicted: Tensor) -> Tensor:
    logits = joint(encoded[:, :, None], predicted[:, None])
    cells = [*encoded.shape[:2], predicted.shape[1]]
    if list(logits.shape[:-1]) != cells:
        raise ValueError(f"The joint network must return logits of shape {cells} + [V], not {list(logits.shape)}.")
    return logits
