"""Log-mel features. They are part of the model, so they run on its device and are exported with it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.padding import zero_padding

_ENERGY_FLOOR = 1e-8  # about the quantisation noise of 16-bit audio, so digital silence is no outlier


class LogMel(nn.Module):
    hann: Tensor
    filters: Tensor

    def __init__(self, spec: specs.LogMel) -> None:
        super().__init__()
        self.window = round(spec.window_seconds * spec.sample_rate)
        self.hop = round(spec.hop_seconds * spec.sample_rate)
        self.sample_rate, self.output_dim = spec.sample_rate, spec.bins
        self.frame_seconds = self.hop / spec.sample_rate
        self.fft_size = 1 << (self.window - 1).bit_length()
        self.normalize = spec.normalize
        self.register_buffer("hann", torch.hann_window(self.window), persistent=False)
        self.register_buffer("filters", mel_filters(self.fft_size, spec.bins, spec.sample_rate), persistent=False)

    def forward(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to features [B, T, bins], zero on padding. A window starts at every hop of the audio."""
        frames = ((lengths + self.hop - 1) // self.hop).clamp(min=1)
        with torch.autocast(audio.device.type, enabled=False):
            padded = F.pad(zero_padding(audio.to(self.hann.dtype), lengths), (0, self.window))
            spectrum = torch.fft.rfft(padded.unfold(1, self.window, self.hop) * self.hann, n=self.fft_size)
            power = spectrum.real.square() + spectrum.imag.square()
            features = zero_padding((power @ self.filters + _ENERGY_FLOOR).log(), frames)
            return self._normalized(features, frames), frames

    def _normalized(self, features: Tensor, frames: Tensor) -> Tensor:
        if self.normalize == "none":
            return features

        def mean(x: Tensor) -> Tensor:
            per_bin = x.sum(dim=1, keepdim=True) / frames[:, None, None]
            return per_bin if self.normalize == "per_bin" else per_bin.mean(dim=2, keepdim=True)

        centred = zero_padding(features - mean(features), frames)
        return centred * torch.rsqrt(mean(centred.square()) + 1e-3)


def mel_filters(fft_size: int, bins: int, sample_rate: int) -> Tensor:
    """Triangles [fft_size / 2 + 1, bins], evenly spaced on the HTK mel scale up to half the sample rate."""
    mels = 1127 * torch.log1p(torch.linspace(0, sample_rate / 2, fft_size // 2 + 1) / 700)
    spacing = mels[-1] / (bins + 1)
    centres = spacing * torch.arange(1, bins + 1)
    return (1 - (mels[:, None] - centres).abs() / spacing).clamp(min=0)
