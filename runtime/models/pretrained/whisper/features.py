"""Whisper's log-mel features."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime.extras import import_extra
from runtime.padding import valid_mask, zero_padding

_ENERGY_FLOOR = 1e-10
_DYNAMIC_RANGE = 8.0  # powers of ten below the loudest value of the utterance


def whisper_preprocessor(extractor: Any) -> dict[str, Any]:
    """What `WhisperFeatures` needs to know of a feature extractor of transformers."""
    return {key: getattr(extractor, key) for key in ("sampling_rate", "feature_size", "n_fft", "hop_length")}


class WhisperFeatures(nn.Module):
    hann: Tensor
    filters: Tensor

    def __init__(self, preprocessor: Mapping[str, Any]) -> None:
        super().__init__()
        self.sample_rate: int = preprocessor["sampling_rate"]
        self.output_dim: int = preprocessor["feature_size"]
        self.hop: int = preprocessor["hop_length"]
        self.frame_seconds = self.hop / self.sample_rate
        filters = import_extra("transformers.audio_utils", "hf").mel_filter_bank(
            preprocessor["n_fft"] // 2 + 1, self.output_dim, 0.0, 8000.0, self.sample_rate, "slaney", "slaney"
        )
        self.register_buffer("hann", torch.hann_window(preprocessor["n_fft"]), persistent=False)
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)

    def forward(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to features [B, T, bins], as if silence followed each utterance."""
        frames = self.count_frames(lengths)
        followed_by_silence = F.pad(zero_padding(audio, lengths), (0, len(self.hann)))
        return self._log_mel(followed_by_silence, frames), frames

    def in_window(self, audio: Tensor, lengths: Tensor, frames: int) -> Tensor:
        """[B, frames, bins]: of each utterance and as much silence as fills the window."""
        filled = F.pad(zero_padding(audio, lengths), (0, frames * self.hop - audio.shape[1]))
        return self._log_mel(filled, torch.full_like(lengths, frames))

    def count_frames(self, lengths: Tensor) -> Tensor:
        return ((lengths + self.hop - 1) // self.hop).clamp(min=1)

    def _log_mel(self, audio: Tensor, frames: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            spectrum = torch.stft(audio.float(), len(self.hann), self.hop, window=self.hann, return_complex=True)
            power = spectrum.mT[:, : int(frames.max())].abs().square()  # [B, T, n_fft / 2 + 1]
            log_mel = (power @ self.filters).clamp(min=_ENERGY_FLOOR).log10()  # [B, T, bins]
        inside = valid_mask(frames, log_mel.shape[1])[:, :, None]
        loudest = log_mel.where(inside, -torch.inf).amax(dim=(1, 2), keepdim=True)
        compressed = torch.maximum(log_mel, loudest - _DYNAMIC_RANGE)
        return zero_padding(compressed / 4 + 1, frames)
