"""Audio files: whatever libsndfile decodes (WAV, FLAC, Ogg, MP3, NIST SPHERE), at any rate, depth and channel count."""

import math

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.corpus import Utterance
from runtime.formats.text import FilePath

Samples = npt.NDArray[np.float32]

END_TOLERANCE = 0.1  # seconds by which a segment may overshoot its file: times are rounded, and MP3 decoders differ


def read_audio(utterance: Utterance, sample_rate: int) -> Samples:
    """The utterance's samples, shape [time], mono, with full scale at 1. Only its own stretch is decoded."""
    if utterance.audio is None:
        raise DataError(f"The utterance {utterance.tag!r} has no audio: its corpus holds text only.")
    try:
        with soundfile.SoundFile(utterance.audio) as file:
            frames, file_rate = _read_stretch(file, utterance), file.samplerate
    except soundfile.LibsndfileError as error:
        raise DataError(f"Cannot read {utterance.audio}, the audio of {utterance.tag!r}: {error}") from None
    samples = _to_mono(frames, utterance)
    return samples if file_rate == sample_rate else soxr.resample(samples, file_rate, sample_rate)


def write_audio(path: FilePath, samples: npt.ArrayLike, sample_rate: int) -> None:
    """Write samples of shape [time] or [time, channels] in the format that the suffix names (WAV and FLAC: 16 bits)."""
    with atomic_path(path) as partial:
        soundfile.write(partial, np.asarray(samples), sample_rate)


def _read_stretch(file: soundfile.SoundFile, utterance: Utterance) -> Samples:
    """Shape [time, channels]."""
    first = min(round(utterance.start * file.samplerate), file.frames)
    count = file.frames - first if math.isinf(utterance.duration) else round(utterance.duration * file.samplerate)
    if first:
        file.seek(first)
    frames = file.read(count, dtype="float32", always_2d=True)
    if count - len(frames) > END_TOLERANCE * file.samplerate:
        raise DataError(
            f"{utterance.audio} ends at {(first + len(frames)) / file.samplerate:.2f} s, before the utterance "
            f"{utterance.tag!r} does. The file is cut short, or has changed since it was imported."
        )
    return frames


def _to_mono(frames: Samples, utterance: Utterance) -> Samples:
    channels = frames.shape[1]
    if utterance.channel is None and channels > 1:
        return frames.mean(axis=1)
    channel = utterance.channel or 0
    if channel >= channels:
        raise DataError(f"{utterance.tag!r} asks for channel {channel} (from 0), but {utterance.audio} has {channels}.")
    return np.ascontiguousarray(frames[:, channel])
