"""Text files as people save them: gzipped or plain, in UTF-8, UTF-16 or Windows-1252, with any line ending."""

import codecs
import contextlib
import gzip
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30  # after decompression, for the formats that are parsed as a whole
MAX_LINE_CHARACTERS = 1 << 24

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # how the "surrogateescape" handler keeps what is not UTF-8
_NOT_WESTERN = re.compile("[\udcc0-\udcff]{4}")  # so many accented letters in a row are Cyrillic, Greek or CJK bytes
# Windows-1252 that happens to be valid UTF-8: "ß" before a mark, as in „groß“, and "é" before a no-break space and "»".
_UTF8_BY_CHANCE = re.compile("[\u07c0-\u07ff\u983b]")


def composed(text: str) -> str:
    """`text` with composed accents (NFC), so that words that look equal are equal."""
    return unicodedata.normalize("NFC", text)


def clean_transcript(text: str) -> str:
    """Composed accents, and single spaces between words."""
    return " ".join(composed(text).split())


@contextlib.contextmanager
def open_binary(path: FilePath) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """The bytes of a file, decompressed if its content (not its name) says gzip."""
    try:
        with open(path, "rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path}: the gzip data is damaged or cut short ({error}). Copy the file again.") from None


def read_lines(path: FilePath) -> Iterator[str]:
    """The lines of a text file of any size, one at a time, without line ends and with composed accents."""
    return map(composed, read_raw_lines(path))


def read_raw_lines(path: FilePath) -> Iterator[str]:
    """Like `read_lines`, but accents stay as they are, which matters in file names."""
    with open_binary(path) as file:
        yield from _decode_lines(file, _guess_encoding(file.peek(4)[:4]), path)


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Write UTF-8 one line at a time, gzipped if the name ends in .gz."""
    opener = gzip.open if os.fspath(path).endswith(".gz") else open
    with atomic_path(path) as partial, opener(partial, "wt", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


def read_text(path: FilePath) -> str:
    """A whole text file, with "\\n" as the line end."""
    with open_binary(path) as file:
        return decode_text(read_limited(file, path), path)


def first_characters(path: FilePath) -> str:
    """The beginning of a text file, without leading white space: enough to tell its format."""
    with open_binary(path) as file:
        start = file.read(4096)
    return start.decode(_guess_encoding(start), "replace").lstrip()


def read_limited(file: io.BufferedIOBase | IO[bytes], name: FilePath) -> bytes:
    """All of `file`, unless it is, or unpacks to, more than MAX_FILE_BYTES."""
    blocks, size = [], 0
    while block := file.read(1 << 24):
        blocks.append(block)
        size += len(block)
        if size > MAX_FILE_BYTES:
            raise DataError(f"{name} holds more than {MAX_FILE_BYTES:,} bytes, the limit for this format. Split it.")
    return b"".join(blocks)


def decode_text(data: bytes, name: FilePath) -> str:
    """The text in `data`; `name` is for messages."""
    encoding = _guess_encoding(data[:4])
    with contextlib.suppress(UnicodeError):
        text = data.decode(encoding)
        if "\r" not in text and "\0" not in text and "\ufeff" not in text:
            return text
    return "".join(line + "\n" for line in _decode_lines(io.BytesIO(data), encoding, name))


def _guess_encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in start[:2]]  # UTF-16 without a mark, if it begins with a Latin character
    return "utf-16-le" if zeros == [False, True] else "utf-16-be" if zeros == [True, False] else "utf-8"


def _decode_lines(file: io.BufferedReader | gzip.GzipFile | io.BytesIO, encoding: str, name: FilePath) -> Iterator[str]:
    """The first line with an accent decides between UTF-8 and Windows-1252; a file that mixes them is refused."""
    is_utf8 = encoding.startswith("utf-8")
    stream = io.TextIOWrapper(file, encoding, "surrogateescape" if is_utf8 else "replace")
    is_windows = None
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise DataError(f"{name}, line {number} is longer than {MAX_LINE_CHARACTERS:,} characters. Break it up.")
        if "\0" in line or (not is_utf8 and "\ufffd" in line):
            raise DataError(f"{name}, line {number}: this is binary or damaged data, not text.")
        if not line.isascii():
            seems_windows = _STRAY_BYTE.search(line) is not None or (bool(is_windows) and not _has_utf8(line))
            if is_windows not in (None, seems_windows):
                raise DataError(f"{name}, line {number}: the file mixes UTF-8 and another encoding. Save it as UTF-8.")
            is_windows = seems_windows
            # Files joined with `cat` have byte-order marks in the middle.
            line = _from_windows(line, f"{name}, line {number}") if is_windows else line.removeprefix("\ufeff")
        yield line.removesuffix("\n")


def _has_utf8(line: str) -> bool:
    return not _UTF8_BY_CHANCE.sub("", _STRAY_BYTE.sub("", line)).isascii()


def _from_windows(line: str, place: str) -> str:
    if not _has_utf8(line) and not _NOT_WESTERN.search(line):
        with contextlib.suppress(UnicodeError):
            return line.encode("utf-8", "surrogateescape").decode("cp1252")
    raise DataError(f"{place}: the text is in neither UTF-8 nor Windows-1252. Save the file as UTF-8.")
