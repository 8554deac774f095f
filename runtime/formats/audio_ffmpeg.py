"""Audio through FFmpeg's libraries: what phones, browsers, telephone systems and pipes write."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from runtime.errors import DataError
from runtime.extras import import_extra
from runtime.formats.audio_decoder import PHASE_SECONDS, AudioFile, Samples
from runtime.formats.audio_layout import is_shorter_than_declared

# Playlists and the like are left out, since they would open other files and addresses.
_CONTAINERS = "mov,matroska,aac,amr,asf,wav,w64,caf,flac,ogg,mp3,aiff,au,wv,ac3,g722"
_WITH_EXACT_LENGTH = ("mov", "matroska", "asf", "flac", "wv")
_LENGTH_TOLERANCE = 0.25  # seconds; containers count a codec's delay and padding
_LEAD_IN_SECONDS = 1  # for a codec to settle after a seek
_SEEK_FROM_SECONDS = 10


@contextlib.contextmanager
def open_ffmpeg(source: AudioFile) -> Iterator["FfmpegDecoder"]:
    av = import_extra("av", "audio", f"Reading {source.name}")
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    with source.mapped() as data:
        if is_shorter_than_declared(data):
            raise source.truncated()
        if data[:4] == b"RF64" and not any(data[20:36]):  # its sizes were never filled in
            options["ignore_length"] = "1"
    file = f"file:{source.name}" if source.content is None else io.BytesIO(source.content)
    try:
        with av.open(file, container_options=options, metadata_errors="replace") as container:
            yield FfmpegDecoder(av, container, source)
    except av.FFmpegError as error:
        raise DataError(
            f"Cannot read {source.name}: it is truncated, damaged or no audio ({error.strerror})."
        ) from None


class FfmpegDecoder:
    """Headers tell neither length nor rate for sure, so both come from decoding."""

    def __init__(self, av: Any, container: Any, source: AudioFile) -> None:
        self._av, self._container, self._source = av, container, source
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise DataError(f"Cannot read {source.name}: it has no audio track in a known codec.")
        self._stream = container.streams.audio[0]
        self._stream.codec_context.thread_count = 1
        frames = container.decode(self._stream)
        if (first := next(frames, None)) is None:
            raise DataError(f"Cannot read {source.name}: it is truncated, or holds no samples.")
        self._first: Any = first
        self._last: Any = first
        self._frames = itertools.chain([first], frames)
        self.sample_rate: int = self._first.sample_rate
        self.channels: int = self._first.layout.nb_channels
        self.declared_length = round(self._declared_seconds() * self.sample_rate)

    def length(self) -> int:
        length = sum(frame.samples for frame in self._alike(self._frames))
        # Timestamps may have gaps, where a browser has sent nothing, so it is the last one that must reach the end.
        reached = (self._last.time or 0) + self._last.samples / self.sample_rate
        if max(reached, length / self.sample_rate) < self._declared_seconds() - _LENGTH_TOLERANCE:
            raise self._source.truncated()
        return length

    def read(self, first: int, count: int) -> Samples:
        return next(self.stream(first, count), np.zeros((0, self.channels), np.float32))[:count]

    def stream(self, first: int, size: int) -> Iterator[Samples]:
        position, frames = self._seek(first) if first > _SEEK_FROM_SECONDS * self.sample_rate else (0, self._frames)
        held = []  # from `first` to `position`
        for block in self._blocks(frames):
            if position + len(block) > first:
                held.append(block[max(first - position, 0) :])
            position += len(block)
            if held and position >= first + size:
                yield np.concatenate(held)
                held, first = [], position
        if held:
            yield np.concatenate(held)

    def blocks_to_check(self) -> Iterator[Samples]:
        if self.channels > 1:
            yield self.read(0, PHASE_SECONDS * self.sample_rate)

    def _seek(self, sample: int) -> tuple[int, Iterator[Any]]:
        """The frames from some way before `sample`, and the position of the first of them."""
        origin = self._first.time or 0
        seconds = origin + sample / self.sample_rate - _LEAD_IN_SECONDS
        self._container.seek(int(seconds / self._stream.time_base), stream=self._stream)
        frames = self._container.decode(self._stream)
        frame = next(frames, None)
        if frame is None or frame.time is None:
            return sample, iter([])
        return round((frame.time - origin) * self.sample_rate), itertools.chain([frame], frames)

    def _blocks(self, frames: Iterator[Any]) -> Iterator[Samples]:
        converter = self._av.AudioResampler(format="flt")  # interleaved
        for frame in self._alike(frames):
            for converted in converter.resample(frame):
                yield converted.to_ndarray().reshape(-1, self.channels)

    def _alike(self, frames: Iterator[Any]) -> Iterator[Any]:
        for frame in frames:
            if (frame.sample_rate, frame.layout.nb_channels) != (self.sample_rate, self.channels):
                raise self._source.joined()
            self._last = frame
            yield frame

    def _declared_seconds(self) -> float:
        """0 where the container has none, or only an estimate."""
        if self._container.format.name.partition(",")[0] not in _WITH_EXACT_LENGTH:
            return 0
        if self._stream.duration:
            return float(self._stream.duration * self._stream.time_base)
        return (self._container.duration or 0) / self._av.time_base if len(self._container.streams) == 1 else 0
