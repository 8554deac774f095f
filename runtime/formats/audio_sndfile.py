"""Audio through libsndfile: WAV, FLAC, Ogg, MP3, NIST SPHERE and AIFF."""

import io
import os
import re
from collections.abc import Iterator
from typing import Any

import soundfile

from runtime.errors import DataError
from runtime.formats import mp3
from runtime.formats.audio_decoder import END_TOLERANCE, PHASE_SECONDS, AudioFile, Samples
from runtime.formats.audio_layout import HEADER_BYTES, STREAMED_SIZE, ends_within_ogg_page, sphere_fields

# Telephone systems write these without a header. libsndfile itself knows .gsm and .vox.
HEADERLESS = {".ulaw": ("ULAW", 8000), ".alaw": ("ALAW", 8000), ".sln": ("PCM_16", 8000), ".sln16": ("PCM_16", 16000)}

_MP3_LEAD_IN_SAMPLES = 1 << 15
_VORBIS_PAGE_SAMPLES = 256 * 1024  # a page has at most 255 packets
_BLOCK_SAMPLES = 1 << 23
_SHORT_DATA_CHUNK = re.compile(r"(?:data|SSND|riff|Riff size|Data Size) *: ([0-9]+) \(should be ([0-9]+)\)")
_UNKNOWN_LENGTH = 1 << 62
_LARGEST_EMPTY_FILE = 1024


def open_sndfile(source: AudioFile) -> soundfile.SoundFile:
    layout: dict[str, Any] = {}
    if headerless := HEADERLESS.get(os.path.splitext(source.name)[1].lower()):
        layout = {"format": "RAW", "subtype": headerless[0], "samplerate": headerless[1], "channels": 1}
    return soundfile.SoundFile(
        os.fsencode(source.name) if source.content is None else io.BytesIO(source.content), **layout
    )


class SndfileDecoder:
    def __init__(self, file: soundfile.SoundFile, source: AudioFile) -> None:
        self._file, self._source = file, source
        self.sample_rate: int = file.samplerate
        self.channels: int = file.channels
        self.declared_length: int = file.frames
        self._tolerance = round(END_TOLERANCE * file.samplerate)

    def misreads(self, until: float) -> bool:
        """Whether the file is sound, but libsndfile would not read it as far as `until` seconds."""
        file = self._file
        if file.format == "FLAC" and (file.frames >= _UNKNOWN_LENGTH or "ID3 length" in file.extra_info):
            return True  # written into a pipe, or tagged: it cannot seek to the end of either
        if file.subtype.startswith("MPEG") and file.format != "MP3":  # its length is a guess
            return True
        if not file.frames:  # a header that was never completed
            with self._source.mapped() as data:
                return len(data) > _LARGEST_EMPTY_FILE
        if file.format == "MP3" and until * file.samplerate > file.frames + self._tolerance:
            with self._source.mapped() as data:  # a variable bit rate, and no Xing header
                counted = 0 if mp3.declares_length(data) else sum(mp3.count_samples(data).values())
            return counted > 1.001 * file.frames + self._tolerance
        return False

    def length(self) -> int:
        if self._file.format == "MP3" and (counted := self._undeclared_mp3_length()):
            return counted
        if self._is_cut_short():
            raise self._source.truncated()
        return self._file.frames

    def read(self, first: int, count: int) -> Samples:
        file = self._file
        first = min(first, file.frames)
        begin = self._seek_before(first)
        return file.read(min(first + count, file.frames) - begin, dtype="float32", always_2d=True)[first - begin :]

    def stream(self, first: int, size: int) -> Iterator[Samples]:
        file = self._file
        position = self._seek_before(min(first, file.frames))
        file.seekable = lambda: False  # or soundfile would seek after each read, which garbles an MP3
        while len(block := file.read(size, dtype="float32", always_2d=True)):
            if position + len(block) > first:
                yield block[max(first - position, 0) :]
            position += len(block)
        if file.format in ("FLAC", "OGG") and position < file.frames - self._tolerance:
            raise self._damaged()

    def _seek_before(self, first: int) -> int:
        """Two formats decode wrongly after a seek, and so begin earlier. Those of telephones cannot seek at all."""
        file, begin = self._file, first
        if not file.seekable():
            begin = 0
        elif first and file.format == "MP3":  # a frame borrows bits from those before it
            begin = max(first - _MP3_LEAD_IN_SAMPLES, 0)
        elif first and file.subtype == "VORBIS":  # libsndfile 1.2 misses its target within the last page
            begin = max(min(first, file.frames - _VORBIS_PAGE_SAMPLES), 0)
        if begin:
            file.seek(begin)
        return begin

    def blocks_to_check(self) -> Iterator[Samples]:
        """Any bytes are valid as integer samples. Of those, the start is enough to show the channels' phase."""
        file = self._file
        if file.format not in ("FLAC", "OGG", "MP3") and file.subtype not in ("FLOAT", "DOUBLE"):
            if self.channels > 1:
                yield self.read(0, PHASE_SECONDS * self.sample_rate)
            return
        size = _BLOCK_SAMPLES // self.channels
        length = (file.format == "MP3" and self._undeclared_mp3_length()) or file.frames
        for first in range(0, length, size):
            block = file.read(size, dtype="float32", always_2d=True)
            if len(block) < min(size, length - first) - self._tolerance:
                raise self._damaged()
            yield block

    def _damaged(self) -> DataError:
        return DataError(f"{self._source.name} is damaged: a part of it cannot be decoded. Copy it again.")

    def _undeclared_mp3_length(self) -> int | None:
        with self._source.mapped() as data:
            by_rate, is_declared = mp3.count_samples(data), mp3.declares_length(data)
        counted = sum(by_rate.values())
        if len(by_rate) > 1 or (is_declared and counted > self._file.frames + mp3.XING_SURPLUS):
            raise self._source.joined()
        return None if is_declared else min(counted, self._file.frames)

    def _is_cut_short(self) -> bool:
        """libsndfile mostly reads what there is without complaint, so each format needs its own sign."""
        file = self._file
        if file.format == "NIST":
            with self._source.mapped() as data:
                declared = sphere_fields(data).get("sample_count", 0)
            # The count is per channel, but some telephone corpora count over both.
            return file.frames < declared != file.frames * file.channels
        if file.format == "OGG":
            with self._source.mapped() as data:
                return ends_within_ogg_page(data) or file.frames >= _UNKNOWN_LENGTH
        if file.format == "FLAC":
            return file.frames > 0 and len(self.read(file.frames - 1, 1)) == 0
        if file.format == "MP3":
            return file.frames > 0 and len(self.read(max(file.frames - self._tolerance, 0), 1)) == 0
        sizes = _SHORT_DATA_CHUNK.findall(file.extra_info)
        return any(int(present) + HEADER_BYTES < int(declared) < STREAMED_SIZE for declared, present in sizes)
