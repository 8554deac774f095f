"""Unpacking tar and zip archives that somebody else made.

Only regular files are written, and only below the target folder. No link or device is ever created, so no later
member can be led outside through one.
"""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from runtime.errors import DataError
from runtime.formats.text import FilePath, open_binary

MAX_MEMBERS = 20_000_000
MAX_DEPTH = 64
# Audio shrinks to a half and text to a tenth. Small archives are exempt, since silence shrinks without bound.
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 256 * 2**20

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, NotImplementedError, UnicodeError, zlib.error, EOFError)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    content: IO[bytes] | None  # None for a folder


def extract(archive: FilePath, folder: FilePath) -> None:
    """Unpack a zip archive, or a tar archive with any compression, into `folder`."""
    archive, folder = Path(archive), Path(folder)
    bytes_left = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.stat().st_size)
    try:
        for count, member in enumerate(_members(archive), start=1):
            bytes_left -= member.size
            if bytes_left < 0 or count > MAX_MEMBERS:
                raise DataError(
                    f"{archive} unpacks to more than {MAX_EXPANSION} times its size or more than {MAX_MEMBERS:,} "
                    "files. If you trust it, unpack it yourself and give the folder instead."
                )
            target = folder / _inner_path(archive, member.name)
            if member.content is not None:
                _write(member.content, target)
    except _DAMAGE as error:
        raise DataError(f"{archive} is not a complete tar or zip archive ({error}). Fetch it again.") from error


def _members(archive: Path) -> Iterator[_Member]:
    with open(archive, "rb") as file:
        is_zip = file.read(2) == b"PK"
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as opened:
        for info in opened.infolist():
            if info.flag_bits & 1:
                raise DataError(f"{archive} is encrypted. Unpack it yourself and give the folder instead.")
            with opened.open(info) as content:
                yield _Member(info.filename, info.file_size, None if info.is_dir() else content)


def _tar_members(archive: Path) -> Iterator[_Member]:
    with open_binary(archive) as stream, tarfile.open(fileobj=stream, mode="r|*") as opened:
        for info in opened:
            if not (info.isfile() or info.isdir()):
                raise DataError(
                    f"{archive} holds the link or device {info.name!r}, which is never unpacked. "
                    "If you trust the archive, unpack it yourself and give the folder instead."
                )
            yield _Member(info.name, info.size, opened.extractfile(info))
        stream.read(2**20)  # past the padding, to gzip's checksum: tarfile itself would never test it


def _inner_path(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or PureWindowsPath(name).drive or ".." in path.parts:
        raise DataError(f"{archive} holds {name!r}, which would be written outside the folder it is unpacked into.")
    if len(path.parts) > MAX_DEPTH:
        raise DataError(f"{archive} holds folders nested more than {MAX_DEPTH} deep.")
    return path


def _write(content: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target, "wb") as file:
        shutil.copyfileobj(content, file)
