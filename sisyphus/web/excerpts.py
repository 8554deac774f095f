"""Pieces of a text file of any size, which join without a gap while the file grows."""

import codecs
import dataclasses
import gzip
import os
import tarfile
import zlib
from typing import IO, Any

from sisyphus.web.files import JobFiles, NotServed

_LENGTH = 128 * 1024


@dataclasses.dataclass
class Excerpt:
    text: str
    #: In bytes. The neighbouring pieces are asked for with these.
    start: int
    end: int
    #: Of the file; None if it is compressed, and so can only be read forwards.
    size: int | None
    has_more: bool
    #: Changes when another file takes the name, as the log of a new try does. Empty once the file has been packed.
    identity: str = ""


def read_excerpt(files: JobFiles, name: str, start: int | None, end: int | None) -> Excerpt:
    """What follows `start`, or else what precedes `end`, or else the end of the file."""
    with files.open(name) as file:
        excerpt = _unpacked(file, name, start or 0) if name.endswith(".gz") else _plain(file, start, end)
        if not isinstance(file, tarfile.ExFileObject):
            excerpt.identity = str(os.fstat(file.fileno()).st_ino)
    return excerpt


def _plain(file: IO[bytes], start: int | None, end: int | None) -> Excerpt:
    size = file.seek(0, os.SEEK_END)
    if start is not None:
        start = file.seek(min(max(start, 0), size))
        return _decoded(file.read(min(_LENGTH, size - start)), start, size, start + _LENGTH < size)
    end = size if end is None else min(max(end, 0), size)
    start = file.seek(max(0, end - _LENGTH))
    data = file.read(end - start)
    skipped = _first_boundary(data) if start else 0
    return _decoded(data[skipped:], start + skipped, size, end < size)


def _unpacked(file: IO[bytes], name: str, start: int) -> Excerpt:
    try:
        with gzip.open(file) as unpacked:
            start = unpacked.seek(max(start, 0))
            return _decoded(unpacked.read(_LENGTH), start, None, bool(unpacked.read(1)))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise NotServed(f"{name} cannot be unpacked: {error}.") from None


def _first_boundary(data: bytes) -> int:
    """Where the first whole line starts, or in a very long line the first whole character."""
    if after_newline := data.find(b"\n", 0, len(data) // 2) + 1:
        return after_newline
    return next((index for index, byte in enumerate(data[:4]) if byte & 0xC0 != 0x80), 0)


def _decoded(data: bytes, start: int, size: int | None, has_more: bool) -> Excerpt:
    """A character that is cut off is left for the next piece."""
    decoder: Any = codecs.getincrementaldecoder("utf-8")(errors="replace")
    text = decoder.decode(data)
    return Excerpt(text, start, start + len(data) - len(decoder.buffer), size, has_more)
