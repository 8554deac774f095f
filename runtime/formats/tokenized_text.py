"""Text as label indices, in one file that every process maps into memory.

A line of JSON, padded to 256 bytes, gives the counts. Little-endian arrays follow, each at a multiple of 8 bytes: all
labels; where each sentence begins; each one's labels plus one for its end; and each one's line in the text.
"""

import array
import json
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from runtime.errors import DataError
from runtime.formats.text import FilePath
from runtime.formats.versions import check_version

VERSION = 1
_SIGNATURE = b'{"format": "merope-labels"'
_HEADER_BYTES = 256


def label_type(num_labels: int) -> np.dtype:
    return np.dtype("<u2" if num_labels <= 1 << 16 else "<u4")


def write_tokenized(file: BinaryIO, sentences: Iterable[tuple[int, bytes]], num_labels: int, fingerprint: str) -> None:
    """Each sentence is its line number, and its labels in `label_type`. `fingerprint` is the tokenizer's."""
    counts, line_numbers, width = array.array("i"), array.array("I"), label_type(num_labels).itemsize
    file.write(bytes(_HEADER_BYTES))
    for line_number, labels in sentences:
        counts.append(file.write(labels) // width)
        line_numbers.append(line_number)
    offsets = np.zeros(len(counts) + 1, "<i8")
    np.cumsum(counts, out=offsets[1:])
    for column in (offsets, np.asarray(counts, "<i4") + 1, np.asarray(line_numbers, "<u4")):
        file.write(bytes(-file.tell() % 8))
        file.write(column.data)
    header = {"format": "merope-labels", "version": VERSION, "fingerprint": fingerprint, "num_labels": num_labels}
    header |= {"sentences": len(counts), "labels": int(offsets[-1])}
    file.seek(0)
    file.write(json.dumps(header).ljust(_HEADER_BYTES - 1).encode() + b"\n")


def is_tokenized(path: FilePath) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


class TokenizedText:
    """Views of the bytes of such a file, of which only the header is read."""

    def __init__(self, data: np.ndarray, name: FilePath) -> None:
        self._data, self._position = data, _HEADER_BYTES
        try:
            header = json.loads(data[:_HEADER_BYTES].tobytes())
            check_version(name, header.get("version"), VERSION)
            self.fingerprint: str = header["fingerprint"]
            self.labels = self._next_array(label_type(header["num_labels"]), header["labels"])
            self._offsets = self._next_array(np.dtype("<i8"), header["sentences"] + 1)
            self.lengths = self._next_array(np.dtype("<i4"), header["sentences"])
            self.line_numbers = self._next_array(np.dtype("<u4"), header["sentences"])
            if self._position != len(data) or self._offsets[-1] != len(self.labels):
                raise ValueError("its size does not fit its header")
        except DataError:
            raise
        except (ValueError, TypeError, LookupError, OverflowError):
            raise DataError(f"{name} is damaged or cut short. Run its TokenizeText job again.") from None

    def __getitem__(self, index: int) -> np.ndarray:
        """The labels of one sentence."""
        return self.labels[self._offsets[index] : self._offsets[index + 1]]

    def _next_array(self, dtype: np.dtype, count: int) -> np.ndarray:
        begin = self._position + -self._position % 8
        self._position = begin + count * dtype.itemsize
        return np.frombuffer(self._data, dtype, count, begin)


def map_tokenized(path: FilePath) -> TokenizedText:
    return TokenizedText(np.asarray(np.memmap(path, mode="r")), path)
