"""Binary files, known by their first bytes."""

from typing import Literal

from runtime.errors import DataError
from runtime.formats.text import FilePath, open_binary

LFS_POINTER = b"version https://git-lfs"


def binary_format(path: FilePath) -> Literal["HDF", "OggZip", "Parquet", "Arrow", "tar"] | None:
    with open_binary(path) as file:
        start = file.read(265)
    if start.startswith(b"\x89HDF"):
        return "HDF"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "OggZip"
    if start.startswith(b"PAR1\x15"):
        return "Parquet"
    if start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "Arrow"
    return "tar" if start[257:] in (b"ustar\x0000", b"ustar  \0") else None


def refuse_lfs_pointer(path: FilePath) -> None:
    """A clone without Git LFS has a few lines of text in the place of each large file."""
    with open(path, "rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise DataError(f"{path} is a pointer of Git LFS. Fetch the file with `git lfs pull`.")
