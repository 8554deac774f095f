"""A small formant synthesiser, so that the quickstart needs no download.

A phone is a target for three formants and for the strength of two sources, glottal pulses and hiss. The targets are
smoothed over time, which makes neighbouring phones colour each other, and filter the sources frame by frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RATE = 8000
_HOP = 80  # samples per frame
FRAME_SECONDS = _HOP / RATE
_WINDOW = np.hanning(2 * _HOP + 1)[:-1]  # copies one hop apart add up to one
_FREQUENCIES = np.fft.rfftfreq(len(_WINDOW), 1 / RATE)
_FORMANT_WIDTHS = np.array([70.0, 90.0, 120.0])  # Hz
_FORMANT_GAINS = np.array([1.0, 0.7, 0.35])
_HISS_WIDTH = 450.0  # Hz


class _Sound(NamedTuple):
    frames: float
    f1: float
    f2: float
    f3: float
    voicing: float
    hiss: float = 0.0
    hiss_centre: float = 2500.0


_SILENCE = _Sound(1, 500, 1500, 2500, 0.0)


def _stop(f2: float, burst_centre: float, *, voiced: bool) -> list[_Sound]:
    closure = _Sound(4, 220, f2, 2500, 0.15 if voiced else 0.0, 0.0, burst_centre)
    burst = _Sound(2 if voiced else 4, 350, f2, 2500, 0.3 if voiced else 0.0, 0.3, burst_centre)
    return [closure, burst]


_PHONES = {
    "aa": [_Sound(10, 730, 1090, 2440, 1.0)],
    "ae": [_Sound(13, 660, 1720, 2410, 1.0)],
    "ah": [_Sound(9, 620, 1220, 2550, 0.9)],
    "ao": [_Sound(10, 570, 840, 2410, 1.0)],
    "eh": [_Sound(10, 530, 1840, 2480, 1.0)],
    "ih": [_Sound(9, 390, 1990, 2550, 0.9)],
    "iy": [_Sound(10, 270, 2290, 3010, 0.8)],
    "uw": [_Sound(10, 300, 870, 2240, 0.8)],
    "l": [_Sound(7, 360, 1100, 2900, 0.55)],
    "r": [_Sound(7, 400, 1150, 1550, 0.6)],
    "w": [_Sound(7, 300, 620, 2200, 0.55)],
    "y": [_Sound(6, 260, 2200, 3050, 0.55)],
    "m": [_Sound(8, 250, 1000, 2200, 0.35)],
    "n": [_Sound(8, 250, 1600, 2700, 0.35)],
    "dh": [_Sound(6, 280, 1400, 2600, 0.3, 0.1, 3000)],
    "f": [_Sound(9, 340, 1100, 2100, 0.0, 0.15, 1400)],
    "h": [_Sound(7, 600, 1650, 2450, 0.0, 0.15, 1700)],
    "s": [_Sound(10, 320, 1500, 2600, 0.0, 0.35, 3600)],
    "sh": [_Sound(10, 300, 1850, 2700, 0.0, 0.4, 2500)],
    "b": _stop(900, 800, voiced=True),
    "d": _stop(1700, 3200, voiced=True),
    "g": _stop(2000, 1900, voiced=True),
    "t": _stop(1700, 3200, voiced=False),
    "k": _stop(2000, 1900, voiced=False),
}


@dataclass(frozen=True)
class Voice:
    pitch: float  # Hz
    formant_scale: float  # a shorter vocal tract raises all formants
    tempo: float  # above one is faster

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Voice":
        height = rng.uniform()  # high voices tend to come with short vocal tracts
        return cls(
            pitch=90 + 130 * height,
            formant_scale=0.92 + 0.16 * height + rng.uniform(-0.03, 0.03),
            tempo=rng.uniform(0.85, 1.2),
        )


def speak(
    pronunciations: Sequence[str], voice: Voice, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """Samples at `RATE`, and each word's start and duration in seconds. A pronunciation is like "k ae t s"."""
    tracks = [_pause(rng.integers(5, 20))]
    spans = []
    for pronunciation in pronunciations:
        word = _word_track(pronunciation, voice, rng)
        spans.append((sum(map(len, tracks)) * FRAME_SECONDS, len(word) * FRAME_SECONDS))
        tracks += [word, _pause(rng.integers(0, 6))]
    tracks.append(_pause(rng.integers(5, 15)))
    return _render(np.concatenate(tracks), voice, rng), spans


def add_noise(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Add noise of a random colour, `snr` decibels below the signal."""
    white = rng.standard_normal(len(samples) + 1)
    noise = white[1:] + rng.uniform(0.0, 1.0) * white[:-1]
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr / 20)


def _pause(frames: int | np.integer) -> np.ndarray:
    return np.repeat(np.array([_SILENCE[1:]]), frames, axis=0)


def _word_track(pronunciation: str, voice: Voice, rng: np.random.Generator) -> np.ndarray:
    """[frames, 6]: the fields of `_Sound` after its length. No two utterings of a word are alike."""
    sounds = np.array([sound for phone in pronunciation.split() for sound in _PHONES[phone]])
    frames = np.rint(sounds[:, 0] * rng.uniform(0.8, 1.2, len(sounds)) / voice.tempo).astype(int)
    targets = sounds[:, 1:] * rng.normal(1.0, 0.03, sounds[:, 1:].shape)
    return np.repeat(targets, frames, axis=0)


def _render(track: np.ndarray, voice: Voice, rng: np.random.Generator) -> np.ndarray:
    formants = _smooth(track[:, :3], frames=5) * voice.formant_scale
    voicing, hiss, hiss_centre = _smooth(track[:, 3:], frames=3).T
    voice_filter = (_FORMANT_GAINS[:, None] * _peak(formants[:, :, None], _FORMANT_WIDTHS[:, None])).sum(axis=1)
    hiss_filter = _peak(hiss_centre[:, None], _HISS_WIDTH)

    length = (len(track) + 1) * _HOP
    spectra = _spectra(_glottal_pulses(length, voice, rng)) * voice_filter * voicing[:, None]
    spectra += _spectra(rng.standard_normal(length)) * hiss_filter * hiss[:, None]
    frames = np.fft.irfft(spectra)
    overlapped = frames[:, :_HOP] + np.roll(frames[:, _HOP:], 1, axis=0)
    return overlapped.ravel()


def _smooth(track: np.ndarray, frames: int) -> np.ndarray:
    """A centred moving average over an odd number of frames."""
    padded = np.pad(track, ((frames // 2, frames // 2), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, frames, axis=0).mean(axis=-1)


def _peak(centre: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """The gain of a resonance at each of `_FREQUENCIES`, along the last axis."""
    return 1 / (1 + ((_FREQUENCIES - centre) / width) ** 2)


def _spectra(signal: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(signal, len(_WINDOW))[::_HOP]
    return np.fft.rfft(frames * _WINDOW)


def _glottal_pulses(length: int, voice: Voice, rng: np.random.Generator) -> np.ndarray:
    """A pulse train of unit power whose pitch wavers and falls towards the end of the sentence."""
    seconds = np.arange(length) / RATE
    waver = 0.06 * np.sin(2 * np.pi * (rng.uniform(1, 3) * seconds + rng.uniform()))
    pitch = voice.pitch * (np.linspace(1.1, 0.9, length) + waver)
    pulses = np.diff(np.floor(np.cumsum(pitch / RATE)), prepend=0)
    return pulses / pulses.std()
