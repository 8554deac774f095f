"""SpecAugment (Park et al., 2019)."""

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
        batch, frames, bins = features.shape
        # Rounding at random keeps the expected number right for utterances with less than one mask.
        time_masks = (lengths * self.masks_per_frame + torch.rand(batch, device=lengths.device)).long()
        most = int(frames * self.masks_per_frame) + 1
        in_time = _stretches(lengths, frames, self.spec.max_frames, most) & valid_mask(time_masks, most)[:, :, None]
        in_frequency = _stretches(torch.full_like(lengths, bins), bins, self.spec.max_bins, self.spec.frequency_masks)
        return features.masked_fill(in_time.any(dim=1)[:, :, None] | in_frequency.any(dim=1)[:, None, :], 0.0)


def _stretches(lengths: Tensor, size: int, max_width: int, count: int) -> Tensor:
    """[B, count, size]: random stretches within each length, none wider than half of it."""
    width, place = torch.rand(2, len(lengths), count, 1, device=lengths.device)
    lengths = lengths[:, None, None]
    width = (width * ((lengths // 2).clamp(max=max_width) + 1)).long()
    start = (place * (lengths - width + 1)).long()
    positions = torch.arange(size, device=lengths.device)
    return (positions >= start) & (positions < start + width)
