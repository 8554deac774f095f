"""Noise, reverberation and gain."""

import dataclasses
import math

import numpy as np

from runtime import specs
from runtime.data.transforms.audio import AudioTransform
from runtime.errors import DataError
from runtime.formats.audio import Samples, read_audio
from runtime.formats.corpus import Corpus
from runtime.formats.text import FilePath

_SILENT_POWER = 1e-12  # far below one bit of 16
_NOISE_ATTEMPTS = 5  # recordings of noise often have stretches of digital silence
_MAX_RESPONSE_SECONDS = 4.0
_FFT_BLOCKS = 8  # NumPy transforms several rows at once, with vector instructions


class Gain(AudioTransform):
    def __init__(self, spec: specs.Gain) -> None:
        super().__init__(spec.probability)
        self.decibels = spec.decibels

    def change(self, samples: Samples, rng: np.random.Generator) -> Samples:
        return samples * np.float32(10 ** (rng.uniform(*self.decibels) / 20))


class AddNoise(AudioTransform):
    def __init__(self, spec: specs.AddNoise, sample_rate: int) -> None:
        super().__init__(spec.probability)
        self.corpus, self.snr, self.sample_rate = _audio_corpus(spec.corpus, "AddNoise"), spec.snr, sample_rate
        self.ends = np.cumsum(self.corpus.durations)

    def change(self, samples: Samples, rng: np.random.Generator) -> Samples:
        wanted_power = _power(samples) / 10 ** (rng.uniform(*self.snr) / 10)
        for _ in range(_NOISE_ATTEMPTS):
            noise = self._draw(len(samples), rng)
            if (power := _power(noise)) > _SILENT_POWER:
                return samples + noise * np.float32(math.sqrt(wanted_power / power))
        return samples

    def _draw(self, length: int, rng: np.random.Generator) -> Samples:
        """A recording is drawn by its duration, and only the stretch that is needed is decoded."""
        recording = self.corpus[int(self.ends.searchsorted(rng.uniform(0, self.ends[-1])))]
        seconds = length / self.sample_rate
        if recording.duration > seconds:
            start = recording.start + rng.uniform(0, recording.duration - seconds)
            noise = read_audio(dataclasses.replace(recording, start=start, duration=seconds), self.sample_rate)
        else:
            noise = read_audio(recording, self.sample_rate)
            noise = np.roll(noise, int(rng.uniform(0, len(noise))))
        return noise if len(noise) == length else np.resize(noise, length)


class Reverberate(AudioTransform):
    def __init__(self, spec: specs.Reverberate, sample_rate: int) -> None:
        super().__init__(spec.probability)
        self.corpus, self.sample_rate = _audio_corpus(spec.corpus, "Reverberate"), sample_rate

    def change(self, samples: Samples, rng: np.random.Generator) -> Samples:
        response = self._draw(rng)
        delay = int(np.abs(response).argmax())  # of the direct sound
        response = response[: delay + len(samples)]  # the rest would sound after the utterance's end
        reverberant = _convolve(samples, response, delay)
        power = _power(reverberant)
        return reverberant * np.float32(math.sqrt(_power(samples) / power)) if power else samples

    def _draw(self, rng: np.random.Generator) -> Samples:
        """Of a microphone array, one channel: their mean would be a beamformer."""
        room = self.corpus[int(rng.integers(len(self.corpus)))]
        room = dataclasses.replace(room, channel=room.channel or 0, duration=min(room.duration, _MAX_RESPONSE_SECONDS))
        response = read_audio(room, self.sample_rate)
        if not response.any():
            raise DataError(f"The impulse response {room.tag!r} is silent. Take it out of {self.corpus.path}.")
        return response


def _audio_corpus(path: FilePath, transform: str) -> Corpus:
    corpus = Corpus(path)
    if not corpus.durations.any() or corpus[0].audio is None:
        raise DataError(f"{transform} needs recordings, but {path} holds no audio.")
    return corpus


def _power(samples: Samples) -> float:
    return float(np.square(samples).mean())  # not a dot product, whose rounding would follow the number of threads


def _convolve(samples: Samples, response: Samples, delay: int) -> Samples:
    """As long as `samples`, from `delay` on, and in any scale. By overlap-save, unless the response is long."""
    overlap, end = len(response) - 1, delay + len(samples)
    count = _FFT_BLOCKS if end > 3 * overlap else 1
    size = _fast_fft_size(math.ceil(end / count) + overlap)
    hop = size - overlap
    padded = np.zeros(overlap + count * hop, np.float32)
    padded[overlap : overlap + len(samples)] = samples
    blocks = np.lib.stride_tricks.sliding_window_view(padded, size)[::hop]  # [count, size]
    spectra = np.fft.rfft(blocks, norm="ortho")  # without a norm, NumPy would compute in float64
    spectra *= np.fft.rfft(response, size, norm="ortho")
    convolved = np.fft.irfft(spectra, size, norm="ortho")[:, overlap:]  # [count, hop]
    return convolved.reshape(-1)[delay:end].astype(np.float32, copy=False)


def _fast_fft_size(least: int) -> int:
    """A power of two times a small number with small factors."""
    return min(factor << (-(-least // factor) - 1).bit_length() for factor in (1, 3, 5, 9, 15))
