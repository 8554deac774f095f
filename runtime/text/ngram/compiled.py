"""A model's tables in a file that is mapped, not read: it opens at once, and a machine's processes share its pages.

The file is a line that names the format, a line of JSON, and the arrays, each at a multiple of 64 bytes.
"""

import hashlib
import json
import mmap
import os
from typing import Any, NamedTuple

import numpy as np

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.text import FilePath
from runtime.text.ngram.spelling import SPELLING
from runtime.text.ngram.tables import ARC, STATE

_MAGIC = b"Merope n-gram tables\n"
_VERSION = 1
_ALIGNMENT = 64
_TYPES = (ARC, STATE, SPELLING, np.dtype(np.uint8))
_REMEDY = "Compile its ARPA file again."


class Compiled(NamedTuple):
    order: int
    source: dict[str, Any]  # what `describe_source` said of the ARPA file
    arcs: np.ndarray
    states: np.ndarray
    tree: np.ndarray
    words: np.ndarray  # UTF-8, a word in each line


def is_compiled(path: FilePath) -> bool:
    if not os.path.isfile(path):  # A pipe can be read only once.
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def write_compiled(path: FilePath, compiled: Compiled) -> None:
    order, source, *arrays = compiled
    header = {"version": _VERSION, "order": order, "source": source, "lengths": list(map(len, arrays))}
    with atomic_path(path) as partial, open(partial, "wb") as file:
        file.write(_MAGIC + json.dumps(header).encode() + b"\n")
        for array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(array.view(np.uint8).data)


def map_compiled(path: FilePath) -> Compiled:
    with open(path, "rb") as file:
        try:
            file.seek(len(_MAGIC))
            header = json.loads(file.readline(1 << 16))
            if header["version"] != _VERSION:
                raise DataError(f"{path} was compiled by a later Merope. {_REMEDY}")
            memory, end, arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), file.tell(), []
            for dtype, length in zip(_TYPES, header["lengths"], strict=True):
                begin = end + -end % _ALIGNMENT
                arrays.append(np.frombuffer(memory, dtype, length, begin))
                end = begin + arrays[-1].nbytes
            if end != len(memory):
                raise ValueError
            return Compiled(header["order"], header["source"], *arrays)
        except DataError:
            raise
        except (ValueError, KeyError, TypeError):
            raise DataError(f"The compiled n-gram model {path} is damaged or cut short. {_REMEDY}") from None


def describe_source(path: FilePath) -> dict[str, Any]:
    status = os.stat(path)
    return {"size": status.st_size, "modified": status.st_mtime_ns, "sha256": _digest(path)}


def is_source(path: FilePath, source: dict[str, Any]) -> bool:
    """Whether the file holds what it did when it was described. It is read only if its time has changed."""
    status = os.stat(path)
    if status.st_size != source["size"]:
        return False
    return status.st_mtime_ns == source["modified"] or _digest(path) == source["sha256"]


def _digest(path: FilePath) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
