"""Binary files, known by their first bytes."""

from typing import Literal

from runtime.formats.text import FilePath, open_binary


def binary_format(path: FilePath) -> Literal["HDF", "OggZip"] | None:
    with open_binary(path) as file:
        signature = file.read(4)
    if signature == b"\x89HDF":
        return "HDF"
    return "OggZip" if signature in (b"PK\x03\x04", b"PK\x05\x06") else None
