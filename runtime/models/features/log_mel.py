"""Log-mel features. They are part of the model, so they run on its device and are exported with it."""

import functools
import logging
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from runtime import specs
from runtime.data.datasets import Dataset
from runtime.data.loader import load_batch
from runtime.data.speakers import Statistics, WithSpeakerStatistics, evenly_sampled, present_statistics
from runtime.data.statistics import NeedsStatistics
from runtime.errors import DataError, MeropeError
from runtime.moments import Moments
from runtime.padding import zero_padding
from runtime.transfers import to_device

log = logging.getLogger(__name__)

_ENERGY_FLOOR = 1e-8  # about the quantisation noise of 16-bit audio, so digital silence is no outlier
_VARIANCE_FLOOR = 1e-3
_SECONDS_OF_CORPUS, _SECONDS_OF_SPEAKER = 3600, 120  # that statistics are taken of


class LogMel(NeedsStatistics):
    hann: Tensor
    filters: Tensor
    mean: Tensor
    variance: Tensor
    has_statistics: Tensor

    def __init__(self, spec: specs.LogMel) -> None:
        super().__init__()
        self.window = round(spec.window_seconds * spec.sample_rate)
        self.hop = round(spec.hop_seconds * spec.sample_rate)
        self.sample_rate, self.output_dim = spec.sample_rate, spec.bins
        self.frame_seconds = self.hop / spec.sample_rate
        self.fft_size = 1 << (self.window - 1).bit_length()
        self.normalize = spec.normalize
        self._has_warned = False
        self.register_buffer("hann", torch.hann_window(self.window), persistent=False)
        self.register_buffer("filters", mel_filters(self.fft_size, spec.bins, spec.sample_rate), persistent=False)
        if spec.normalize == "corpus":
            self.register_buffer("mean", torch.zeros(spec.bins))
            self.register_buffer("variance", torch.ones(spec.bins))
            self.register_buffer("has_statistics", torch.tensor(False))

    def forward(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to features [B, T, bins], zero on padding. A window starts at every hop of the audio."""
        with torch.autocast(audio.device.type, enabled=False):
            features, frames = self._log_energies(audio, lengths)
            return self._normalized(features, frames), frames

    def learn_statistics(self, dataset: Dataset) -> None:
        """Those of "corpus" are taken once: a model that is trained further keeps what its weights are used to."""
        if self.normalize == "corpus" and not self.has_statistics:
            statistics = self._measure(dataset, np.arange(len(dataset)), _SECONDS_OF_CORPUS)
            self.mean.copy_(torch.tensor(statistics.mean))
            self.variance.copy_(torch.tensor(statistics.variance))
            self.has_statistics.fill_(True)

    def with_statistics(self, dataset: Dataset) -> Dataset:
        if self.normalize != "speaker":
            return dataset
        return WithSpeakerStatistics(dataset, functools.partial(self._measure, seconds=_SECONDS_OF_SPEAKER))

    def _measure(self, dataset: Dataset, indices: np.ndarray, seconds: float) -> Statistics:
        moments, samples = Moments(), round(seconds * self.sample_rate)
        for index in evenly_sampled(dataset, indices, samples):
            batch = load_batch(dataset, [index]).to(self.hann.device)
            # Of a long recording only the beginning: the spectra of an hour take gigabytes.
            features, [frames] = self._log_energies(batch.audio[:, :samples], batch.audio_lengths.clamp(max=samples))
            rows = features[0, :frames].numpy(force=True)
            if not np.isfinite(rows).all():
                raise DataError(f"The audio of {batch.tags[0]!r} holds NaN or infinity. Leave it out.")
            moments.add(rows)
        return Statistics(tuple(map(float, moments.mean)), tuple(map(float, moments.std_dev**2)))

    def _log_energies(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames = ((lengths + self.hop - 1) // self.hop).clamp(min=1)
        padded = F.pad(zero_padding(audio.to(self.hann.dtype), lengths), (0, self.window))
        spectrum = torch.fft.rfft(padded.unfold(1, self.window, self.hop) * self.hann, n=self.fft_size)
        power = spectrum.real.square() + spectrum.imag.square()
        return zero_padding((power @ self.filters + _ENERGY_FLOOR).log(), frames), frames

    def _normalized(self, features: Tensor, frames: Tensor) -> Tensor:
        if self.normalize == "none":
            return features
        if self.normalize == "corpus":
            return _standardized(features, frames, self.mean, self.variance)

        def mean(x: Tensor) -> Tensor:
            per_bin = x.sum(dim=1, keepdim=True) / frames[:, None, None]
            return per_bin.mean(dim=2, keepdim=True) if self.normalize == "overall" else per_bin

        centred = zero_padding(features - mean(features), frames)
        by_utterance = centred * torch.rsqrt(mean(centred.square()) + _VARIANCE_FLOOR)
        if self.normalize == "speaker" and not torch.compiler.is_exporting():
            return _by_speaker(features, frames, self._speakers(), by_utterance)
        return by_utterance

    def _speakers(self) -> Sequence[Statistics | None]:
        if not (rows := present_statistics()) and not self._has_warned:
            self._has_warned = True
            log.warning(
                'This model was trained with normalize="speaker", but without a corpus no speaker is known. Each '
                'utterance is normalised alone, so expect more errors. For such use, train with "per_bin" or "corpus".'
            )
        return rows


def _standardized(features: Tensor, frames: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return zero_padding((features - mean) * torch.rsqrt(variance + _VARIANCE_FLOOR), frames)


def _by_speaker(features: Tensor, frames: Tensor, rows: Sequence[Statistics | None], by_utterance: Tensor) -> Tensor:
    """A row whose speaker is unknown is taken from `by_utterance`."""
    known = [statistics for statistics in rows if statistics is not None]
    if not known:
        return by_utterance
    if len(rows) not in (1, len(features)):
        raise MeropeError(f'normalize="speaker" needs the {len(rows)} utterances of a batch, not {len(features)} rows')
    table = to_device(torch.tensor([statistics or known[0] for statistics in rows]), features.device)  # [B, 2, bins]
    is_known = to_device(torch.tensor([statistics is not None for statistics in rows]), features.device)
    return _standardized(features, frames, table[:, :1], table[:, 1:]).where(is_known[:, None, None], by_utterance)


def mel_filters(fft_size: int, bins: int, sample_rate: int) -> Tensor:
    """Triangles [fft_size / 2 + 1, bins], evenly spaced on the HTK mel scale up to half the sample rate."""
    mels = 1127 * torch.log1p(torch.linspace(0, sample_rate / 2, fft_size // 2 + 1) / 700)
    spacing = mels[-1] / (bins + 1)
    centres = spacing * torch.arange(1, bins + 1)
    return (1 - (mels[:, None] - centres).abs() / spacing).clamp(min=0)
