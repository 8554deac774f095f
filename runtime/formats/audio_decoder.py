"""What the two decoders of audio share: libsndfile, and FFmpeg for all that it lacks or misreads."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from runtime.errors import DataError
from runtime.formats.audio_layout import Bytes

Samples = npt.NDArray[np.float32]

END_TOLERANCE = 0.1  # seconds by which a file may end early: times are rounded, and MP3 decoders differ
PHASE_SECONDS = 30  # how much is looked at to tell whether channels cancel


class AudioFile(NamedTuple):
    name: str
    content: bytes | None  # of a member of an archive; a plain file is opened by its name

    @contextlib.contextmanager
    def mapped(self) -> Iterator[Bytes]:
        """Its bytes, of which only those that are looked at are read."""
        if self.content is not None or not os.path.getsize(self.name):
            yield self.content or b""
            return
        with open(self.name, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data

    def truncated(self) -> DataError:
        return DataError(f"{self.name} is truncated: it ends before its header says it does. Copy it again.")

    def joined(self) -> DataError:
        return DataError(
            f"{self.name} is several audio files joined end to end, and would not be read as one. "
            "Convert the parts into one file, as ffmpeg's concat filter and sox do."
        )


class Decoder(Protocol):
    """A file that has just been opened. It serves one call."""

    sample_rate: int
    channels: int
    declared_length: int  # samples per channel, by a header that has not been checked

    def length(self) -> int:
        """Samples per channel. A file that is cut short is refused."""

    def read(self, first: int, count: int) -> Samples:
        """Shape [time, channels]; fewer than `count` where the file ends."""

    def stream(self, first: int, size: int) -> Iterator[Samples]:
        """From `first` to the end, in blocks [time, channels] of about `size`."""

    def blocks_to_check(self) -> Iterator[Samples]:
        """From the start, each of shape [time, channels]: all that `length` has not shown to be sound."""
