"""Audio files at any rate, depth and channel count: whatever libsndfile decodes, and with the extra, FFmpeg."""

import contextlib
import functools
import logging
import math
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.audio_decoder import END_TOLERANCE, AudioFile, Decoder, Samples
from runtime.formats.audio_ffmpeg import open_ffmpeg
from runtime.formats.audio_layout import is_joined
from runtime.formats.audio_members import file_of, read_member
from runtime.formats.audio_sndfile import SndfileDecoder, open_sndfile
from runtime.formats.corpus import Utterance
from runtime.formats.signatures import LFS_POINTER
from runtime.formats.text import FilePath
from runtime.specs._extras import install_command, is_installed

MAX_UTTERANCE_SAMPLES = 1 << 31  # over all channels: twelve hours at 48 kHz

_USUAL_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".aiff")  # sound ones rarely need FFmpeg
_BLOCK_SECONDS, _BLOCK_SAMPLES = 10, 1 << 20  # at most; the latter over all channels
_CANCELLED_ENERGY = 0.2  # what is left in the sum of the channels; unrelated channels leave 1

log = logging.getLogger(__name__)


class AudioInfo(NamedTuple):
    duration: float  # seconds
    sample_rate: int
    channels: int


def read_audio(utterance: Utterance, sample_rate: int) -> Samples:
    """The utterance's samples, shape [time], mono, with full scale at 1. Only its own stretch is decoded."""
    if utterance.audio is None:
        raise _no_audio(utterance)
    if math.isinf(utterance.duration):
        with _open(utterance.audio) as decoder:
            frames = _read_to_the_end(decoder, utterance)
    else:
        with _open(utterance.audio, until=utterance.start + utterance.duration) as decoder:
            frames = _read_stretch(decoder, utterance)
    samples = _to_mono(frames, utterance)
    return samples if decoder.sample_rate == sample_rate else soxr.resample(samples, decoder.sample_rate, sample_rate)


def stream_audio(utterance: Utterance, sample_rate: int) -> Iterator[Samples]:
    """What `read_audio` gives, in blocks of some seconds, so that memory does not grow with the length."""
    if utterance.audio is None:
        raise _no_audio(utterance)
    with _open(utterance.audio, until=utterance.start + utterance.duration) as decoder:
        blocks = (_to_mono(frames, utterance) for frames in _stream_stretch(decoder, utterance))
        if decoder.sample_rate == sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(decoder.sample_rate, sample_rate, num_channels=1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def write_audio(path: FilePath, samples: npt.ArrayLike, sample_rate: int) -> None:
    """Write samples of shape [time] or [time, channels] in the format that the suffix names (WAV and FLAC: 16 bits)."""
    with atomic_path(path) as partial:
        soundfile.write(partial, np.asarray(samples), sample_rate)


def layout_of(audio: str) -> tuple[int, int]:
    """The sample rate and the number of channels, from the start of the file alone."""
    with _open(audio, until=0) as decoder:
        return decoder.sample_rate, decoder.channels


def probe_audio(audio: str) -> AudioInfo:
    """Describe a file, and refuse it if it is cut short or is several files in one."""
    with _open(audio, refuse_joined=True) as decoder:
        return AudioInfo(decoder.length() / decoder.sample_rate, decoder.sample_rate, decoder.channels)


def check_samples(audio: str) -> None:
    """Decode a file that `probe_audio` has accepted, as far as it could still hold a fault."""
    with _open(audio) as decoder:
        for block in decoder.blocks_to_check():
            if not np.isfinite(block).all():
                raise DataError(f"{audio} holds samples that are NaN or infinite. Write it again.")
            if decoder.channels > 1 and _cancel(block):
                _warn_of_cancelling(audio)


@contextlib.contextmanager
def _open(audio: str, until: float = math.inf, refuse_joined: bool = False) -> Iterator[Decoder]:
    """A decoder that can read the file as far as `until` seconds."""
    try:
        source = AudioFile(audio, read_member(audio))
        if refuse_joined and os.path.isfile(file_of(audio)):
            with source.mapped() as data:
                if is_joined(data):
                    raise source.joined()
        try:
            file = open_sndfile(source)
        except (soundfile.LibsndfileError, TypeError) as error:  # the latter for a name in .raw, which has no header
            if cause := _why_no_decoder_can(source, error):
                raise DataError(f"Cannot read {audio}: {cause}") from None
        else:
            with file:
                if not (decoder := SndfileDecoder(file, source)).misreads(until):
                    yield decoder
                    return
        with open_ffmpeg(source) as other_decoder:
            yield other_decoder
    except OSError as error:
        raise DataError(f"Cannot read {audio}: {error.strerror}.") from None
    except soundfile.LibsndfileError as error:
        raise DataError(f"Cannot read {audio}: it is truncated or damaged ({error.error_string})") from None


def _why_no_decoder_can(source: AudioFile, error: Exception) -> str | None:
    """For a file that libsndfile has refused. None if FFmpeg should try."""
    if os.path.isdir(source.name):
        return "it is a folder. Name the files in it."
    if not os.path.isfile(file_of(source.name)):
        return "there is no such file."
    with source.mapped() as data:
        start = data[:1024]
    if not start:
        return "it is empty, or truncated to nothing."
    if b"embedded-shorten" in start:
        return "this SPHERE file is compressed with Shorten. Unpack it with sph2pipe."
    if start.startswith(LFS_POINTER):
        return "it is a pointer of Git LFS. Fetch the audio with `git lfs pull`."
    if source.name.lower().endswith((".raw", ".pcm")):
        return "it has no header that tells its rate and encoding. Convert it to WAV, as with sox."
    if source.name.lower().endswith(_USUAL_SUFFIXES) and not is_installed("audio"):
        cause = getattr(error, "error_string", error)
        return f"it is truncated or damaged ({cause}), or in a codec that needs: {install_command('audio')}"
    return None


def _read_to_the_end(decoder: Decoder, utterance: Utterance) -> Samples:
    most = MAX_UTTERANCE_SAMPLES // decoder.channels
    first = round(utterance.start * decoder.sample_rate)
    if decoder.declared_length - first > most or len(frames := decoder.read(first, most + 1)) > most:
        raise _too_long(utterance)
    return frames


def _read_stretch(decoder: Decoder, utterance: Utterance) -> Samples:
    """Shape [time, channels]."""
    first, count = (round(seconds * decoder.sample_rate) for seconds in (utterance.start, utterance.duration))
    if count * decoder.channels > MAX_UTTERANCE_SAMPLES:
        raise _too_long(utterance)
    frames = decoder.read(first, count)
    _require_end(decoder, utterance, len(frames))
    return frames


def _stream_stretch(decoder: Decoder, utterance: Utterance) -> Iterator[Samples]:
    """Each of shape [time, channels]."""
    rate, done = decoder.sample_rate, 0
    count = round(utterance.duration * rate) if math.isfinite(utterance.duration) else sys.maxsize
    size = min(_BLOCK_SECONDS * rate, _BLOCK_SAMPLES // decoder.channels, count + 1)
    for frames in decoder.stream(round(utterance.start * rate), size):
        yield frames[: count - done]
        done += len(frames)
        if done >= count:
            return
    if math.isfinite(utterance.duration):
        _require_end(decoder, utterance, done)


def _require_end(decoder: Decoder, utterance: Utterance, samples_read: int) -> None:
    first, count = (round(seconds * decoder.sample_rate) for seconds in (utterance.start, utterance.duration))
    if count - samples_read > round(END_TOLERANCE * decoder.sample_rate):
        end = f"at {(first + samples_read) / decoder.sample_rate:.2f} s, " if samples_read else ""
        raise DataError(
            f"{utterance.audio} ends {end}before the utterance {utterance.tag!r} does. "
            "The file is cut short, or has changed since it was imported."
        )


def _no_audio(utterance: Utterance) -> DataError:
    return DataError(f"The utterance {utterance.tag!r} has no audio: its corpus holds text only.")


def _too_long(utterance: Utterance) -> DataError:
    return DataError(f"{utterance.tag!r} has more than {MAX_UTTERANCE_SAMPLES:,} samples. Cut it into segments.")


def _to_mono(frames: Samples, utterance: Utterance) -> Samples:
    channels = frames.shape[1]
    if utterance.channel is None and channels > 1:
        if not _cancel(frames):
            return frames.mean(axis=1)
        _warn_of_cancelling(utterance.audio)
    channel = utterance.channel or 0
    if channel >= channels:
        raise DataError(f"{utterance.tag!r} asks for channel {channel} (from 0), but {utterance.audio} has {channels}.")
    return np.ascontiguousarray(frames[:, channel])


def _cancel(frames: Samples) -> bool:
    """Whether the channels are in opposite phase, so that their mean is nearly silent."""
    products = frames.T @ frames  # [channels, channels]; the trace is their energy, and the sum that of their sum
    return bool(products.sum() < _CANCELLED_ENERGY * products.trace())


@functools.lru_cache(maxsize=1024)
def _warn_of_cancelling(audio: str | None) -> None:
    log.warning("The channels of %s cancel each other. Unless a channel is named, the first is read alone.", audio)
