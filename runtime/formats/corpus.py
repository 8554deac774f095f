"""The prepared corpus, which every job takes: `corpus.jsonl` and an index beside it.

The first line names the format, and each further line is one utterance. The index holds each line's offset and
duration in 16 bytes. It is memory-mapped, so all loader processes and ranks of a node share one copy.
"""

import array
import dataclasses
import functools
import json
import math
import os
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
import numpy.typing as npt

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.audio_members import file_of
from runtime.formats.text import FilePath
from runtime.formats.versions import check_version

FORMAT = "merope-corpus"
VERSION = 2
"""Adds `language` and `attributes`. A corpus that has neither is written as version 1."""

_INDEX_ROW = np.dtype([("offset", "<i8"), ("duration", "<f8")])
_encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@dataclasses.dataclass(frozen=True, kw_only=True, slots=True)
class Utterance:
    """A stretch of one audio file, and what is said in it."""

    tag: str
    """The id, unique in its corpus."""
    text: str = ""
    audio: str | None = None
    """A file, or a member of an archive. None in a corpus of text only."""
    start: float = 0.0
    """Seconds into the file."""
    duration: float = math.inf
    """In seconds. Infinity means to the end of the file, and never occurs in a Corpus."""
    channel: int | None = None
    """Counted from 0. None averages all channels."""
    speaker: str | None = None
    recording: str | None = None
    """Shared by the segments of one file, and its name in STM and CTM files."""
    language: str | None = None
    """As the manifest spells it, such as "en" or "Mandarin"."""
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    """Any further JSON values."""


_DEFAULTS: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Utterance)} | {"attributes": {}}


def utterance_fields(utterance: Utterance) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    return {name: value for name, default in _DEFAULTS.items() if (value := getattr(utterance, name)) != default}


def known_attributes(utterance: Utterance) -> dict[str, Any]:
    """Its free attributes, with its speaker, recording and language as far as it has them."""
    own = {"speaker": utterance.speaker, "recording": utterance.recording, "language": utterance.language}
    return {**utterance.attributes, **{name: value for name, value in own.items() if value is not None}}


def write_corpus(path: FilePath, utterances: Iterable[Utterance]) -> None:
    """Write a corpus and its index, holding one utterance at a time. Audio needs a finite duration."""
    folder = os.path.realpath(Path(path).parent)
    real_folder = functools.lru_cache(maxsize=4096)(os.path.realpath)
    offsets, durations = array.array("q"), array.array("d")
    with atomic_path(path) as partial, open(partial, "wb") as file:
        header = {"format": FORMAT, "version": 1, "folder": folder}
        offset = file.write(_json_line(header))
        for utterance in utterances:
            fields = utterance_fields(utterance) | {"duration": _finite_duration(utterance)}
            if utterance.audio is not None:
                audio_folder, name = os.path.split(utterance.audio)
                fields["audio"] = os.path.join(real_folder(audio_folder), name)
            if utterance.language is not None or utterance.attributes:
                header["version"] = VERSION
            offsets.append(offset)
            durations.append(fields["duration"])
            offset += file.write(_utterance_line(fields))
        file.seek(0)
        file.write(_json_line(header))
        with atomic_path(_index_path(path)) as partial_index:
            np.save(partial_index, _make_index(offsets, durations, end=offset))


class Corpus(Sequence[Utterance]):
    """A prepared corpus. Utterances are read when asked for, and a pickle holds only the path.

    After the corpus has moved, audio that moved with it (as in a moved setup) is found at its new place.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(os.path.realpath(path))
        self._first_folder = _first_folder(self.path)
        self._has_moved = self._first_folder != str(self.path.parent)
        self._descriptor = os.open(self.path, os.O_RDONLY)  # only ever read with pread, so forks can share it
        weakref.finalize(self, os.close, self._descriptor)
        index = self._load_index()
        self._offsets = index["offset"]
        self.durations: npt.NDArray[np.float64] = index["duration"][:-1]  # seconds, shape [utterances], read-only

    def __len__(self) -> int:
        return len(self.durations)

    @overload
    def __getitem__(self, position: int) -> Utterance: ...

    @overload
    def __getitem__(self, position: slice) -> list[Utterance]: ...

    def __getitem__(self, position: int | slice) -> Utterance | list[Utterance]:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        position = range(len(self))[position]
        begin, end = self._offsets[position : position + 2].tolist()
        return self._parse(os.pread(self._descriptor, end - begin, begin), position)

    def __iter__(self) -> Iterator[Utterance]:
        for position, (_, line) in enumerate(self._lines()):
            yield self._parse(line, position)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    def _load_index(self) -> np.ndarray:
        """The stored index; if it is missing or does not fit (a copied or edited corpus), one made in memory."""
        size = os.fstat(self._descriptor).st_size
        try:
            index = np.asarray(np.load(_index_path(self.path), mmap_mode="r"))
            if index.dtype == _INDEX_ROW and index["offset"][-1] == size:
                return index
        except (OSError, ValueError, EOFError):
            pass
        offsets, durations = array.array("q"), array.array("d")
        for position, (offset, line) in enumerate(self._lines()):
            offsets.append(offset)
            durations.append(self._parse(line, position).duration)
        return _make_index(offsets, durations, end=size)

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """The line of each utterance, with its offset."""
        with open(self.path, "rb") as file:
            offset = len(file.readline())
            for line in file:
                if not line.isspace():
                    yield offset, line
                offset += len(line)

    def _parse(self, line: bytes, position: int) -> Utterance:
        try:
            fields = json.loads(line.decode("utf-8", "surrogateescape"))
            if self._has_moved and "audio" in fields:
                fields["audio"] = self._follow_move(fields["audio"])
            utterance = Utterance(**fields)
            if not (isinstance(utterance.duration, int | float) and 0 <= utterance.duration <= sys.float_info.max):
                raise ValueError("its duration is not a number of seconds")
            if not isinstance(utterance.attributes, dict):
                raise ValueError("its attributes are not a mapping")
            return utterance
        except (ValueError, TypeError, RecursionError) as error:
            raise DataError(f"{self.path}, line {position + 2} is damaged ({error}). Import it again.") from None

    def _follow_move(self, audio: str) -> str:
        moved = os.path.normpath(os.path.join(self.path.parent, os.path.relpath(audio, self._first_folder)))
        return moved if os.path.exists(file_of(moved)) else audio


def is_corpus(path: FilePath) -> bool:
    """Whether this is a prepared corpus, of any version."""
    return _read_header(path) is not None


def _read_header(path: FilePath) -> dict[str, Any] | None:
    with open(path, "rb") as file:
        line = file.readline(1 << 16)
    try:
        header = json.loads(line.decode("utf-8", "surrogateescape"))
    except (ValueError, RecursionError):
        return None
    return header if isinstance(header, dict) and header.get("format") == FORMAT else None


def _first_folder(path: Path) -> str:
    """Where the corpus was written."""
    header = _read_header(path)
    if header is None:
        raise DataError(f"{path} is not a prepared corpus. The job ImportCorpus makes one from it.")
    check_version(path, header.get("version"), VERSION)
    if not isinstance(folder := header.get("folder"), str):
        raise DataError(f"{path}, line 1 is damaged (it names no folder). Import it again.")
    return folder


def _finite_duration(utterance: Utterance) -> float:
    if math.isfinite(utterance.duration):
        return float(utterance.duration)
    if utterance.audio is None:
        return 0.0
    raise DataError(f"The utterance {utterance.tag!r} has audio, and so needs a duration.")


def _utterance_line(fields: dict[str, Any]) -> bytes:
    try:
        return _json_line(fields)
    except ValueError:  # Python's and pandas' manifests hold NaN for a missing value, and JSON has only null
        attributes = json.loads(json.dumps(fields.get("attributes", {})), parse_constant=lambda _: None)
        return _json_line(fields | {"attributes": attributes})


def _json_line(fields: dict[str, Any]) -> bytes:
    return (_encode_json(fields) + "\n").encode("utf-8", "surrogateescape")  # file names need not be UTF-8


def _index_path(path: FilePath) -> Path:
    return Path(path).with_suffix(".index.npy")


def _make_index(offsets: Sequence[int], durations: Sequence[float], end: int) -> np.ndarray:
    """One row per utterance, and a last one whose offset is the size of the file."""
    index = np.zeros(len(offsets) + 1, _INDEX_ROW)
    index["offset"][:-1] = offsets
    index["offset"][-1] = end
    index["duration"][:-1] = durations
    return index
