"""Faults that show in the bytes of an audio file, and that decoders pass over in silence."""

import itertools
import mmap
import re
import struct

Bytes = bytes | mmap.mmap

STREAMED_SIZE = 0x7E000000  # programs that write into a pipe declare this size, or more
HEADER_BYTES = 128  # some programs count the header as data

_SCAN_BYTES = 1 << 24
_OGG_PAGE = struct.Struct("<4sxB20xB")  # signature, flags, number of segments
_OGG_FIRST_PAGE = 0x02
_SPHERE_FIELD = re.compile(rb"(sample_count|sample_n_bytes|channel_count) -(?:i|s1) ([0-9]{1,18})")
# How the files of those formats begin that do not declare their size. Each is too long to occur by chance.
_BEGINNINGS = [
    re.compile(rb"fLaC[\x00\x80]\x00\x00\x22"),
    re.compile(rb"ftyp(?:M4A |mp4[12]|iso[m2-9]|3gp[4-9]|qt  |dash)"),
    re.compile(rb"\x1a\x45\xdf\xa3.{1,40}?\x42\x82.{1,8}?(?:webm|matroska)", re.DOTALL),
    re.compile(rb"#!AMR(?:-WB)?\n"),
]


def is_joined(data: Bytes) -> bool:
    """Whether a second file follows the first, as after `cat a.ogg b.ogg`. For MP3, see `mp3.count_samples`."""
    signature = data[:4]
    if signature == b"OggS":
        flags = _ogg_pages(data)[0]
        return any(later & ~earlier & _OGG_FIRST_PAGE for earlier, later in itertools.pairwise(flags))
    if end := _declared_size(data):
        return signature in data[end : end + 5]  # maybe after a byte of padding
    for beginning in _BEGINNINGS:
        if first := beginning.search(data, 0, 128):
            for position in range(first.end(), len(data), _SCAN_BYTES):
                if beginning.search(data, position, position + _SCAN_BYTES + 128):
                    return True
                release_pages(data)
            return False
    return False


def release_pages(data: Bytes) -> None:
    """What has been looked at of a mapped file counts as the memory of the process, and hours are gigabytes."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def is_shorter_than_declared(data: Bytes) -> bool:
    return len(data) + HEADER_BYTES < (_declared_size(data) or 0) < STREAMED_SIZE


def ends_within_ogg_page(data: Bytes) -> bool:
    """Browsers and messengers omit the mark on the last page, so only a broken page shows that a file is cut."""
    end = _ogg_pages(data)[1]
    return end > len(data) or (end < len(data) and b"OggS".startswith(data[end : end + 4]))


def sphere_fields(data: Bytes) -> dict[str, int]:
    return {name.decode(): int(value) for name, value in _SPHERE_FIELD.findall(data[:1024])}


def _declared_size(data: Bytes) -> int | None:
    signature = data[:4]
    if signature in (b"RIFF", b"FORM"):
        return 8 + int.from_bytes(data[4:8], "little" if signature == b"RIFF" else "big")
    if signature == b".snd":
        return int.from_bytes(data[4:8]) + int.from_bytes(data[8:12])
    if signature == b"NIST":
        fields = sphere_fields(data)
        return 1024 + fields.get("sample_count", 0) * fields.get("sample_n_bytes", 2) * fields.get("channel_count", 1)
    return None


def _ogg_pages(data: Bytes) -> tuple[list[int], int]:
    """The flags of each page, and the offset at which the last one claims to end."""
    all_flags, position = [], 0
    while position + _OGG_PAGE.size <= len(data):
        signature, flags, segments = _OGG_PAGE.unpack_from(data, position)
        if signature != b"OggS":
            break
        all_flags.append(flags)
        if len(all_flags) % 1000 == 0:
            release_pages(data)
        sizes = position + _OGG_PAGE.size
        position = sizes + segments + sum(data[sizes : sizes + segments])
    return all_flags, position
