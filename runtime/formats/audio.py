"""Audio files: whatever libsndfile decodes (WAV, FLAC, Ogg, MP3, NIST SPHERE), at any rate, depth and channel count."""

import contextlib
import io
import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from runtime.errors import DataError
from runtime.formats import mp3
from runtime.formats.atomic import atomic_path
from runtime.formats.audio_members import file_of, read_member
from runtime.formats.corpus import Utterance
from runtime.formats.text import FilePath

Samples = npt.NDArray[np.float32]

END_TOLERANCE = 0.1  # seconds by which a segment may overshoot its file: times are rounded, and MP3 decoders differ
MAX_UTTERANCE_SAMPLES = 1 << 31  # over all channels: twelve hours at 48 kHz

_MP3_LEAD_IN_SAMPLES = 1 << 15
_VORBIS_PAGE_SAMPLES = 256 * 1024  # a page has at most 255 packets
_SHORT_DATA_CHUNK = re.compile(r"(?:data|SSND|riff|Riff size) *: ([0-9]+) \(should be ([0-9]+)\)")
_STREAMED_SIZE = 0x7FFF0000  # programs that write WAV into a pipe declare about this size, or more


class AudioInfo(NamedTuple):
    duration: float  # seconds
    sample_rate: int
    channels: int


def read_audio(utterance: Utterance, sample_rate: int) -> Samples:
    """The utterance's samples, shape [time], mono, with full scale at 1. Only its own stretch is decoded."""
    if utterance.audio is None:
        raise DataError(f"The utterance {utterance.tag!r} has no audio: its corpus holds text only.")
    with _open(utterance.audio) as file:
        frames, file_rate = _read_stretch(file, utterance), file.samplerate
    samples = _to_mono(frames, utterance)
    return samples if file_rate == sample_rate else soxr.resample(samples, file_rate, sample_rate)


def write_audio(path: FilePath, samples: npt.ArrayLike, sample_rate: int) -> None:
    """Write samples of shape [time] or [time, channels] in the format that the suffix names (WAV and FLAC: 16 bits)."""
    with atomic_path(path) as partial:
        soundfile.write(partial, np.asarray(samples), sample_rate)


def probe_audio(audio: str) -> AudioInfo:
    """Describe a file from its header and its last samples, and refuse it if it is cut short."""
    with _open(audio) as file:
        if file.format == "MP3" and (frames := _undeclared_length(file, audio)) is not None:
            return AudioInfo(frames / file.samplerate, file.samplerate, file.channels)
        if _is_cut_short(file, audio):
            raise DataError(f"{audio} is truncated: it ends before its header says it does. Copy it again.")
        return AudioInfo(file.frames / file.samplerate, file.samplerate, file.channels)


@contextlib.contextmanager
def _open(audio: str) -> Iterator[soundfile.SoundFile]:
    try:
        member = read_member(audio)
        with soundfile.SoundFile(os.fsencode(audio) if member is None else io.BytesIO(member)) as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot read {audio}: {error.strerror}.") from None
    except (soundfile.LibsndfileError, TypeError) as error:  # the latter for a name in .raw, which has no header
        raise DataError(f"Cannot read {audio}: {_explain(audio, error)}") from None


def _explain(audio: str, error: Exception) -> str:
    if os.path.isdir(audio):
        return "it is a folder. Name the files in it."
    if not os.path.isfile(file_of(audio)):
        return "there is no such file."
    if b"embedded-shorten" in _first_bytes(audio):
        return "this SPHERE file is compressed with Shorten. Unpack it with sph2pipe."
    return f"it is truncated, damaged or not WAV, FLAC, Ogg, MP3 or SPHERE ({getattr(error, 'error_string', error)})"


def _first_bytes(audio: str) -> bytes:
    try:
        with open(audio, "rb") as file:
            return file.read(1024)
    except OSError:
        return b""


def _undeclared_length(file: soundfile.SoundFile, audio: str) -> int | None:
    """The true length of an MP3 file without a Xing header. libsndfile reads no further than its own guess."""
    member = read_member(audio)
    with open(audio, "rb") if member is None else io.BytesIO(member) as data:
        frames = mp3.count_samples(data, file.samplerate)
    if frames is not None and frames > 1.001 * file.frames + _tolerated_frames(file):
        raise DataError(
            f"{audio} has a variable bit rate and no Xing header, so it cannot be read to its end. Convert it."
        )
    return frames and min(frames, file.frames)


def _is_cut_short(file: soundfile.SoundFile, audio: str) -> bool:
    """libsndfile mostly reads what there is without complaint, so each format needs its own sign."""
    if file.format == "NIST":
        declared = re.search(rb"sample_count -i ([0-9]+)", _first_bytes(audio))
        # The count is per channel, but some telephone corpora count over both.
        return declared is not None and file.frames < int(declared[1]) != file.frames * file.channels
    if file.format == "OGG":
        return "lacks an end-of-stream bit" in file.extra_info
    if file.format == "FLAC":
        return file.frames > 0 and len(_read_frames(file, file.frames - 1, 1)) == 0
    if file.format == "MP3":
        return file.frames > 0 and len(_read_frames(file, max(file.frames - _tolerated_frames(file), 0), 1)) == 0
    sizes = _SHORT_DATA_CHUNK.findall(file.extra_info)
    return any(int(present) + 8 < int(declared) < _STREAMED_SIZE for declared, present in sizes)


def _read_stretch(file: soundfile.SoundFile, utterance: Utterance) -> Samples:
    """Shape [time, channels]."""
    first = min(round(utterance.start * file.samplerate), file.frames)
    count = file.frames - first if math.isinf(utterance.duration) else round(utterance.duration * file.samplerate)
    if count * file.channels > MAX_UTTERANCE_SAMPLES:
        raise DataError(f"{utterance.tag!r} has more than {MAX_UTTERANCE_SAMPLES:,} samples. Cut it into segments.")
    frames = _read_frames(file, first, count)
    if math.isfinite(utterance.duration) and count - len(frames) > _tolerated_frames(file):
        raise DataError(
            f"{utterance.audio} ends at {(first + len(frames)) / file.samplerate:.2f} s, before the utterance "
            f"{utterance.tag!r} does. The file is cut short, or has changed since it was imported."
        )
    return frames


def _read_frames(file: soundfile.SoundFile, first: int, count: int) -> Samples:
    """Read from a file that has just been opened. Two formats decode wrongly after a seek, and so begin earlier."""
    begin = first
    if first and file.format == "MP3":  # a frame borrows bits from those before it
        begin = max(first - _MP3_LEAD_IN_SAMPLES, 0)
    elif first and file.subtype == "VORBIS":  # libsndfile 1.2 misses its target within the last page
        begin = max(min(first, file.frames - _VORBIS_PAGE_SAMPLES), 0)
    if begin:
        file.seek(begin)
    return file.read(first - begin + count, dtype="float32", always_2d=True)[first - begin :]


def _tolerated_frames(file: soundfile.SoundFile) -> int:
    return round(END_TOLERANCE * file.samplerate)


def _to_mono(frames: Samples, utterance: Utterance) -> Samples:
    channels = frames.shape[1]
    if utterance.channel is None and channels > 1:
        return frames.mean(axis=1)
    channel = utterance.channel or 0
    if channel >= channels:
        raise DataError(f"{utterance.tag!r} asks for channel {channel} (from 0), but {utterance.audio} has {channels}.")
    return np.ascontiguousarray(frames[:, channel])
