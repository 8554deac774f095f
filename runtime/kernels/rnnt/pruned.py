"""The pruned transducer loss (Kuang et al., 2022).

A *simple* joint network only adds logits of the frame to logits of the labels so far, so its whole lattice takes one
matrix product. Its alignments pick a band of a few label positions for each frame, and the real joint network runs on
that band alone. Both lattices go through the kernels of the exact loss. Apart from checking the arguments, nothing here
waits for a GPU.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime.kernels.backends import implementation
from runtime.kernels.bridge import differentiable_loss
from runtime.kernels.checks import Lengths, check_scores, checked_lengths, checked_targets
from runtime.kernels.log_domain import LOG_NEGLIGIBLE, like_input
from runtime.kernels.rnnt import Joint, cell_logits, check_inputs, check_positions, choices
from runtime.kernels.softmax import label_scores
from runtime.padding import zero_padding


class PrunedLosses(NamedTuple):
    """Each is [B]. Train on a weighted sum of both."""

    pruned: Tensor
    """Of the joint network, over the alignments within the band. It is never below the exact loss."""
    simple: Tensor
    """Of the simple joint network, over all alignments."""


def pruned_rnnt_loss(
    encoded: Tensor,
    predicted: Tensor,
    joint: Joint,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    *,
    frame_logits: Tensor,
    label_logits: Tensor,
    band: int = 5,
    lm_scale: float = 0.25,
    monotonic: bool = False,
) -> PrunedLosses:
    """As `lean_rnnt_loss`, over the alignments that stay within `band` label positions at each frame.

    The simple joint network is `frame_logits` [B, T, V] + `label_logits` [B, U + 1, V]. Its scores are smoothed with a
    share `lm_scale` of those of `label_logits` alone. `joint` gets [B, T, 1, E] and [B, T, band, P].
    A frame emits at most `band - 1` labels; a sequence that needs more has an infinite pruned loss.
    """
    check_inputs(encoded, predicted)
    _check_simple_logits(frame_logits, label_logits, encoded, predicted)
    if band < 2:
        raise ValueError(f"band is {band}, but must be at least 2: a label leads from one position to the next.")
    if not 0 <= lm_scale < 1:
        raise ValueError(f"lm_scale is {lm_scale}, but must be at least 0 and below 1.")
    frames = checked_lengths("input_lengths", input_lengths, encoded)
    targets, label_counts = checked_targets(targets, target_lengths, frame_logits, blank)
    check_positions("predicted", predicted.shape[1], targets)
    labels = choices(targets, blank)  # [B, U+1, 2]

    frame_logits, label_logits = zero_padding(frame_logits, frames), zero_padding(label_logits, label_counts + 1)
    simple_scores = _simple_scores(frame_logits, label_logits, labels, lm_scale)  # [B, T, U+1, 2]
    lattice = implementation("rnnt", simple_scores)
    log_likelihoods, posteriors = lattice.forward_backward(simple_scores, frames, label_counts, monotonic)
    simple = differentiable_loss(log_likelihoods, (simple_scores, posteriors))

    positions = band_positions(posteriors, frames, label_counts, band, monotonic)  # [B, T, band]
    encoded, predicted = zero_padding(encoded, frames), zero_padding(predicted, label_counts + 1)
    logits = cell_logits(joint, encoded[:, :, None], _at(predicted, positions))  # [B, T, band, V]
    if logits.shape[3] != frame_logits.shape[2]:
        raise ValueError(f"joint gives {logits.shape[3]} classes, but frame_logits has {frame_logits.shape[2]}.")
    scores = _band_scores(logits, labels, positions, frames)  # [B, T, U+1, 2]
    return PrunedLosses(implementation("rnnt", scores).loss(scores, frames, label_counts, monotonic), simple)


def _check_simple_logits(frame_logits: Tensor, label_logits: Tensor, encoded: Tensor, predicted: Tensor) -> None:
    check_scores("frame_logits", frame_logits, "B, T, V")
    check_scores("label_logits", label_logits, "B, U + 1, V")
    for name, logits, hidden in ("frame_logits", frame_logits, encoded), ("label_logits", label_logits, predicted):
        wanted = [*hidden.shape[:2], frame_logits.shape[2]]
        if list(logits.shape) != wanted:
            raise ValueError(f"{name} must have shape {wanted}, not {list(logits.shape)}.")


def _simple_scores(frame_logits: Tensor, label_logits: Tensor, labels: Tensor, lm_scale: float) -> Tensor:
    """Log-probabilities [B, T, U + 1, 2] of `labels` [B, U + 1, 2] under the sum of both logits."""
    batch, length, _ = frame_logits.shape
    am = like_input(frame_logits, frame_logits).log_softmax(2)  # [B, T, V]
    lm = like_input(label_logits, label_logits).log_softmax(2)  # [B, U+1, V]
    # The floor keeps a normaliser above 0 even where the two rule out each other's labels.
    am_probs, lm_probs = am.clamp(min=LOG_NEGLIGIBLE).exp(), lm.clamp(min=LOG_NEGLIGIBLE).exp()
    with torch.autocast(am.device.type, enabled=False):
        normalisers = (am_probs @ lm_probs.mT).log()  # [B, T, U+1]

    wanted = labels.flatten(1)[:, None].expand(-1, length, -1)  # [B, T, 2(U+1)]
    am_scores = am.gather(2, wanted).view(batch, length, *labels.shape[1:])  # [B, T, U+1, 2]
    lm_scores = lm.gather(2, labels)[:, None]  # [B, 1, U+1, 2]
    # (1 - lm_scale) * (am + lm - normaliser) + lm_scale * lm
    return torch.add(lm_scores, am_scores - normalisers[..., None], alpha=1 - lm_scale)


def band_positions(posteriors: Tensor, frames: Tensor, label_counts: Tensor, band: int, monotonic: bool) -> Tensor:
    """Adjacent label positions [B, T, band] for each frame, which hold most of `posteriors` [B, T, U + 1, 2].

    The band is no wider than the lattice. If any band of that width holds a whole alignment, this one does.
    """
    _, length, width, _ = posteriors.shape
    band = min(band, width)
    starts = _likeliest_starts(posteriors, band, monotonic)  # [B, T]

    t = torch.arange(length, device=frames.device)
    last_start = (label_counts + 1 - band).clamp(min=0)[:, None]  # [B, 1]
    steepest = t if monotonic else t * (band - 1)  # [T]: the starts of a band that rises as fast as it can
    starts = starts.minimum(last_start).where(t < frames[:, None] - 1, last_start)  # it ends at the last label,
    starts = starts.minimum(steepest)  # begins at the first,
    starts = starts.cummax(1).values  # never falls,
    starts = steepest + (starts - steepest).flip(1).cummax(1).values.flip(1)  # and rises early rather than too fast
    return starts[..., None] + torch.arange(band, device=frames.device)


def _likeliest_starts(posteriors: Tensor, band: int, monotonic: bool) -> Tensor:
    """[B, T]: where the band loses the fewest alignments, frame by frame.

    What it loses is summed, and not what it keeps, which would round to 1 for every band around a sharp peak.
    """
    blanks, labels = posteriors.unbind(3)  # [B, T, U+1]
    leaving = blanks + labels if monotonic else blanks  # the alignments that leave the frame from each position
    below = leaving.cumsum(2)  # at or below it
    if not monotonic:
        below = below + labels  # those that entered the frame at or below it
    above = leaving.flip(2).cumsum(2).flip(2)  # at or above it
    lost = F.pad(below[..., :-band], (1, 0)) + F.pad(above[..., band:], (0, 1))  # [B, T, U+2-band]
    return lost.argmin(2)


def _band_scores(logits: Tensor, labels: Tensor, positions: Tensor, frames: Tensor) -> Tensor:
    """The lattice [B, T, U + 1, 2] from `logits` [B, T, band, V] at `positions`. It is -inf outside the band."""
    batch, length, band = positions.shape
    # Every cell has labels of its own, so the softmax takes a sequence's cells for the positions of a single frame.
    cells, cell_labels = logits.flatten(1, 2)[:, None], _at(labels, positions).flatten(1, 2)
    scores = label_scores(cells, cell_labels, torch.ones_like(frames), frames * band).view(batch, length, band, 2)
    lattice = scores.new_full((batch, length, labels.shape[1], 2), -torch.inf)
    return lattice.scatter(2, positions[..., None].expand_as(scores), scores)


def _at(values: Tensor, positions: Tensor) -> Tensor:
    """[B, T, band, D] from `values` [B, U + 1, D]."""
    first_rows = values.shape[1] * torch.arange(len(values), device=values.device)
    rows = positions + first_rows[:, None, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).view(*positions.shape, values.shape[2])
