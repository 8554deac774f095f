"""The best path through weighted automata.

Each backend's `best_paths(scores, trellis, frames)` returns the paths' scores [B], and their edges [B, T] as indices
into the trellis, -1 where there is none. Of equally good edges into a state the first wins, so all backends agree.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from runtime.kernels.automata import Automata
from runtime.kernels.automata.trellis import build_trellis
from runtime.kernels.backends import implementation
from runtime.kernels.checks import Lengths, check_scores, checked_lengths
from runtime.padding import valid_mask


class Alignment(NamedTuple):
    """Frames hold -1 on padding, and throughout a sequence that has no path."""

    scores: Tensor
    """[B] log-probabilities, less the transition costs; -inf without a path, and NaN if the logits hold one."""
    labels: Tensor
    """[B, T]"""
    edges: Tensor
    """[B, T] indices into the automata's edges."""
    positions: Tensor | None
    """[B, T]: which target a frame belongs to, -1 for a blank or silence. None if the automata do not say."""


@torch.no_grad()
def viterbi_alignment(
    logits: Tensor, automata: Automata, input_lengths: Lengths, *, normalize: bool = True
) -> Alignment:
    """The best of the paths that `full_sum_loss` adds up, given the same arguments."""
    check_scores("logits", logits, "B, T, V")
    frames = checked_lengths("input_lengths", input_lengths, logits)
    trellis = build_trellis(automata, logits)
    scores = trellis.scores(logits, frames, normalize)
    totals, paths = implementation("viterbi", scores).best_paths(scores, trellis, frames)

    # A maximum would pass over a NaN, and hide it.
    used = valid_mask(frames, scores.shape[1])[:, :, None] & valid_mask(trellis.column_counts, scores.shape[2])[:, None]
    broken = (scores.isnan() & used).flatten(1).any(1) | trellis.weights.isnan().any(1)
    edges = trellis.edge_ids.gather(1, paths.clamp(min=0)).where((paths >= 0) & ~broken[:, None], -1)
    return Alignment(
        scores=totals.to(scores.dtype).masked_fill(broken, torch.nan),
        labels=_along(edges, automata.edges[2]),
        edges=edges,
        positions=None if automata.positions is None else _along(edges, automata.positions),
    )


def _along(edges: Tensor, values: Tensor) -> Tensor:
    """The value of each edge, and -1 for the edge -1."""
    return torch.nn.functional.pad(values.to(edges.device, torch.int64), (0, 1), value=-1)[edges]
