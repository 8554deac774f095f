"""Text files as people save them: gzipped or plain, with any line ending. chardet tells an `encoding` of None."""

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import logging
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import chardet

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30  # after decompression, for the formats that are parsed as a whole
MAX_LINE_CHARACTERS = 1 << 24

# What chardet chooses from. Each further code page for Latin letters makes it misread more short Windows-1252 files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "iso8859-2", "cp1254"),  # Western, Central European twice, Turkish
    *("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874"),  # Cyrillic twice, Greek, Hebrew, Arabic, Thai
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),  # Japanese twice, Chinese twice, Korean
)
_DECLARED_ENCODING = re.compile(r"""<\?xml[^>]*encoding\s*=\s*["']([^"']+)""")
_DETECTED_ENCODINGS = re.compile(r"utf-?(8|16|32)(le|be)?|iso-8859-1|latin-?1|(windows-|cp)1252|(us-)?ascii", re.I)
_START_BYTES = 4096
_BLOCK_BYTES = 1024  # small, since a sample that begins with much ASCII misleads chardet
_OVERRIDE = (
    "name its encoding (encoding= of an import, text_encoding= of own_data, --encoding of a command), "
    "or save it as UTF-8"
)

log = logging.getLogger(__name__)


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


def read_lines(path: FilePath, encoding: str | None = None) -> Iterator[str]:
    """The lines of a text file of any size, one at a time, without line ends and with composed accents."""
    return map(composed, read_raw_lines(path, encoding))


def read_raw_lines(path: FilePath, encoding: str | None = None) -> Iterator[str]:
    """Like `read_lines`, but accents stay as they are, which matters in file names."""
    with open_binary(path) as file:
        yield from _split_lines(_decode_blocks(file, path, encoding), path)


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Write UTF-8 one line at a time, gzipped if the name ends in .gz."""
    opener = gzip.open if os.fspath(path).endswith(".gz") else open
    with atomic_path(path) as partial, opener(partial, "wt", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """A whole text file, with "\\n" as the line end."""
    with open_binary(path) as file:
        return decode_text(read_limited(file, path), path, encoding)


def first_characters(path: FilePath, encoding: str | None = None) -> str:
    """The beginning of a text file, without leading white space: enough to tell its format."""
    with open_binary(path) as file:
        start = file.read(_START_BYTES)
    return start.decode(encoding or _detect_once(start), "replace").removeprefix("\ufeff").lstrip()


def common_encodings(paths: Iterable[str], name: FilePath) -> dict[str, str]:
    """For those of many short files that are not Unicode, the encoding that chardet tells from all of them together.

    It would misread many of them one by one, since a sentence has few accents. `name` is for the log.
    """
    starts = {}
    for path in paths:
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
        if not start.isascii() and not _detect(start).startswith("utf"):
            starts[path] = start
    return dict.fromkeys(starts, _detect_and_log(b"\n".join(starts.values()), name))


def declared_encoding(path: FilePath) -> str | None:
    """That of an XML file. Editors change it and leave the declaration, so that counts only if we cannot detect it."""
    declared = _DECLARED_ENCODING.match(first_characters(path))
    if declared is None or _DETECTED_ENCODINGS.fullmatch(declared[1]):
        return None
    try:
        "<".encode(declared[1])
    except (LookupError, ValueError):
        raise DataError(f"{path}: its encoding cannot be read ({declared[1][:40]!r}). Save it as UTF-8.") from None
    return declared[1]


def read_limited(file: io.BufferedIOBase | IO[bytes], name: FilePath) -> bytes:
    """All of `file`, unless it is, or unpacks to, more than MAX_FILE_BYTES."""
    blocks, size = [], 0
    while block := file.read(1 << 24):
        blocks.append(block)
        size += len(block)
        if size > MAX_FILE_BYTES:
            raise DataError(f"{name} holds more than {MAX_FILE_BYTES:,} bytes, the limit for this format. Split it.")
    return b"".join(blocks)


def decode_text(data: bytes, name: FilePath, encoding: str | None = None) -> str:
    """The text in `data`; `name` is for messages."""
    text = "".join(_decode_blocks(io.BytesIO(data), name, encoding))
    if "\r" not in text and "\0" not in text and "\ufeff" not in text:
        return text
    return "".join(line + "\n" for line in _split_lines([text], name))


def _detect(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=_ENCODINGS, prefer_superset=False, compat_names=False)
    return found["encoding"] or "utf-8"  # None stands for binary data, which decoding then refuses


_detect_once = functools.lru_cache(maxsize=8)(_detect)  # Each reader in turn asks for a file's first characters.


def _detect_and_log(data: bytes, name: FilePath) -> str:
    encoding = _detect(data)
    if not encoding.startswith("utf-8"):
        example = re.search(r"[!-~]{0,20}[^\0-\x7f\ufeff]\S{0,20}", data.decode(encoding, "replace"))
        _log_encoding(os.fspath(name), encoding, example and example[0])
    return encoding


def _decode_blocks(file: io.BufferedIOBase, name: FilePath, encoding: str | None) -> Iterator[str]:
    """The text, piece by piece. ASCII says nothing of the encoding, so chardet's sample begins where that ends."""
    lines_before = 0
    block = file.read(_BLOCK_BYTES)
    while encoding is None and block.isascii() and b"\0" not in block:
        if not block:
            return
        yield block.decode("ascii")
        lines_before += block.count(b"\n")
        block = file.read(_BLOCK_BYTES)
    if encoding is None:
        block += file.read(chardet.DEFAULT_MAX_BYTES)
        encoding = _detect_and_log(block, name)
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
        while block:
            yield decoder.decode(block)
            lines_before += block.count(b"\n")
            block = file.read(_BLOCK_BYTES)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        line = lines_before + 1 + block.count(b"\n", 0, getattr(error, "start", 0))
        raise DataError(
            f"{name}, line {line}: this is binary or damaged data, or not in {encoding}. If it is text, {_OVERRIDE}."
        ) from None


@functools.lru_cache(maxsize=100)  # readers open a file several times
def _log_encoding(name: str, encoding: str, example: str | None) -> None:
    as_in = f", as in {example!r}" if example else ""
    log.warning("Reading %s as %s%s. If that is wrong, %s.", name, encoding, as_in, _OVERRIDE)


def _split_lines(blocks: Iterable[str], name: FilePath) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    number, line = 1, ""
    for block in itertools.chain(filter(None, blocks), [""]):
        continuation, *beginnings = line_ends.decode(block, final=not block).split("\n")
        line += continuation
        if len(line) > MAX_LINE_CHARACTERS:
            raise DataError(f"{name}, line {number} is longer than {MAX_LINE_CHARACTERS:,} characters. Break it up.")
        if line and not block and not beginnings:  # the last line has no end
            beginnings = [""]
        for beginning in beginnings:
            if "\0" in line:
                raise DataError(f"{name}, line {number}: this is binary or damaged data, not text.")
            yield line.removeprefix("\ufeff")  # files joined with `cat` have byte-order marks in the middle
            number, line = number + 1, beginning
