"""SpecAugment (Park et al., 2019), with time masks that adapt to the utterance's length (Park et al., 2020)."""

import torch
from torch import Tensor, nn

from runtime import specs
from runtime.padding import valid_mask


class SpecAugment(nn.Module):
    def __init__(self, spec: specs.SpecAugment, frame_seconds: float) -> None:
        super().__init__()
        self.spec = spec
        self.masks_per_frame = spec.time_masks_per_second * frame_seconds

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        if not self.training:
            return features
        spec, (batch, frames, bins) = self.spec, features.shape
        in_time = self._time_masks(lengths, frames)  # [B, T]
        all_bins = torch.full_like(lengths, bins)
        bands = _stretches(all_bins, bins, (all_bins // 2).clamp(max=spec.max_bins), spec.frequency_masks)
        masked = in_time[:, :, None] | bands.any(dim=1)[:, None, :]  # [B, T, bins]
        if spec.probability < 1:
            masked &= torch.rand(batch, 1, 1, device=lengths.device) < spec.probability
        return features.masked_fill(masked, 0.0)

    def _time_masks(self, lengths: Tensor, frames: int) -> Tensor:
        spec = self.spec
        # Rounding at random keeps the expected number right for utterances with less than one mask.
        counts = (lengths * self.masks_per_frame + torch.rand(len(lengths), device=lengths.device)).long()
        counts = counts.clamp(spec.min_time_masks, spec.max_time_masks)
        most = max(int(frames * self.masks_per_frame) + 1, spec.min_time_masks)
        if spec.max_time_masks is not None:
            most = min(most, spec.max_time_masks)
        widest = (lengths // 2).clamp(max=spec.max_frames)  # [B]
        if spec.max_share is not None:
            widest = widest.minimum((lengths * spec.max_share).long())
        if spec.max_total_share is not None:
            widest = widest.minimum((lengths * spec.max_total_share / counts.clamp(min=1)).long())
        stretches = _stretches(lengths, frames, widest, most)  # [B, most, T]
        return (stretches & valid_mask(counts, most)[:, :, None]).any(dim=1)


def _stretches(lengths: Tensor, size: int, widest: Tensor, count: int) -> Tensor:
    """[B, count, size]: random stretches within each of `lengths` [B], none wider than `widest` [B]."""
    width, place = torch.rand(2, len(lengths), count, 1, device=lengths.device)
    width = (width * (widest[:, None, None] + 1)).long()
    start = (place * (lengths[:, None, None] - width + 1)).long()
    positions = torch.arange(size, device=lengths.device)
    return (positions >= start) & (positions < start + width)
