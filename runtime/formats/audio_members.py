"""Audio inside an archive, named by where it lies, so that reading it needs no table of contents.

"corpus.zip#120+3500" is the zip member whose header is at byte 120 and whose stored data has 3500 bytes.
"wav.ark#17" is the WAV file that begins at byte 17 of a Kaldi archive.
"shard.tar#512:3500" is the file of 3500 bytes that begins at byte 512.
"""

import functools
import re
import struct
import zipfile
import zlib
from typing import BinaryIO

from runtime.errors import DataError
from runtime.file_cache import cf

MAX_MEMBER_BYTES = 1 << 30

_MEMBER = re.compile(r"(.+)#([0-9]{1,18})(?:([+:])([0-9]{1,18}))?")
_ZIP_HEADER = struct.Struct("<4s4xH16xHH")  # signature, method, lengths of the name and of the extra field
_RIFF_HEADER = struct.Struct("<4sI")  # signature, length of the rest

_cached_archive = functools.lru_cache(maxsize=1024)(cf)


def zip_member(archive: str, member: zipfile.ZipInfo) -> str:
    return f"{archive}#{member.header_offset}+{member.compress_size}"


def kaldi_member(archive: str, offset: str) -> str:
    return f"{archive}#{offset}"


def plain_member(archive: str, offset: int, size: int) -> str:
    return f"{archive}#{offset}:{size}"


def file_of(audio: str) -> str:
    """The file that holds `audio`: its archive, or else itself."""
    member = _MEMBER.fullmatch(audio)
    return member[1] if member else audio


def read_member(audio: str) -> bytes | None:
    """The content of the member that `audio` names; None if it names a plain file."""
    member = _MEMBER.fullmatch(audio)
    if member is None:
        return None
    with open(_cached_archive(member[1]), "rb") as file:
        file.seek(int(member[2]))
        try:
            if member[3] is None:
                return _read_wav(file)
            return (_read_zipped if member[3] == "+" else _read_exactly)(file, int(member[4]))
        except (ValueError, struct.error, zlib.error) as error:
            raise DataError(f"{member[1]} is damaged or has changed, at byte {member[2]}: {error}") from None


def _read_zipped(file: BinaryIO, size: int) -> bytes:
    signature, method, name_length, extra_length = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
    if signature != b"PK\x03\x04":
        raise ValueError("no zip member begins there")
    file.read(name_length + extra_length)
    data = _read_exactly(file, size)
    if method == zipfile.ZIP_STORED:
        return data
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    data = inflater.decompress(data, MAX_MEMBER_BYTES)
    if not inflater.eof:
        raise ValueError(f"the member is incomplete, or unpacks to more than {MAX_MEMBER_BYTES:,} bytes")
    return data


def _read_wav(file: BinaryIO) -> bytes:
    header = file.read(_RIFF_HEADER.size)
    signature, size = _RIFF_HEADER.unpack(header)
    if signature != b"RIFF":
        raise ValueError("no WAV file begins there")
    return header + _read_exactly(file, size)


def _read_exactly(file: BinaryIO, size: int) -> bytes:
    if size > MAX_MEMBER_BYTES:
        raise ValueError(f"the member has more than {MAX_MEMBER_BYTES:,} bytes")
    data = file.read(size)
    if len(data) < size:
        raise ValueError("the archive ends within the member")
    return data
