"""WebDataset's tar files: the members whose names agree up to the first dot are one utterance."""

import contextlib
import dataclasses
import gzip
import itertools
import os
import posixpath
import tarfile
from collections.abc import Iterator
from typing import Any

from runtime.corpus.readers.entries import Finding, Place, Problem, ReadOptions, malformed
from runtime.corpus.readers.fields import is_audio_name
from runtime.corpus.readers.manifest import Embedded, Manifest
from runtime.corpus.readers.records import decode_json
from runtime.errors import DataError
from runtime.formats.audio_members import MAX_MEMBER_BYTES, plain_member
from runtime.formats.text import decode_text, open_binary

_TEXT_SUFFIXES = ("txt", "text", "lab", "transcript", "transcription", "wrd", "cls")
_AUDIO = "(the audio member)"
_MISSING_TEXT = "no .txt or .json beside it has its words. If this is no WebDataset, unpack it and import the folder"


class Tar:
    """A plain archive is read in place. A gzipped one can be read only once, from front to back."""

    def __init__(self, path: str, archive: tarfile.TarFile, is_plain: bool) -> None:
        self._path, self._archive, self.is_plain = os.path.abspath(path), archive, is_plain

    def files(self) -> Iterator[tarfile.TarInfo]:
        for member in self._archive:
            if not 0 <= member.size <= MAX_MEMBER_BYTES:
                raise DataError(f"{self._path}: {member.name} has more than {MAX_MEMBER_BYTES:,} bytes. Unpack it.")
            if member.isreg() and not posixpath.basename(member.name).startswith("."):
                yield member

    def read(self, member: tarfile.TarInfo) -> bytes:
        file = self._archive.extractfile(member)
        return file.read() if file else b""

    def audio(self, member: tarfile.TarInfo, tag: str) -> Embedded:
        if self.is_plain and not member.issparse():
            return Embedded(tag, member=plain_member(self._path, member.offset_data, member.size))
        return Embedded(tag, content=self.read(member))


@contextlib.contextmanager
def open_tar(path: str) -> Iterator[Tar]:
    try:
        with open_binary(path) as file:
            is_plain = not isinstance(file, gzip.GzipFile)
            with tarfile.open(fileobj=file, mode="r:") as archive:
                yield Tar(path, archive, is_plain)
                file.seek(archive.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes a bad header for the end
                    raise tarfile.ReadError("it lacks its end mark")
    except DataError:
        raise
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise DataError(f"{path} is damaged or cut short, or no tar file ({error}).") from None


def read_webdataset(path: str, options: ReadOptions) -> Iterator[Finding]:
    chosen_audio = options.columns.get("audio")
    manifest = Manifest(path, dataclasses.replace(options, columns={**options.columns, "audio": _AUDIO}))
    with open_tar(path) as tar:
        for key, members in itertools.groupby(_by_sample(tar), _key):
            place = Place(f"{path}, sample {key!r:.80}")
            parts = {_suffix(member): _content(tar, member, key, chosen_audio) for member in members}
            try:
                record = _record(parts, place, options)
            except DataError as error:
                yield malformed(place, error)
                continue
            if record.keys() == {_AUDIO} and options.needs_text:
                yield Problem(place, "missing transcript", _MISSING_TEXT)
            elif _AUDIO in record:
                yield manifest.entry(place, record)
            elif record:
                yield Problem(place, "missing audio", f"it has only {', '.join(parts)}")


def _by_sample(tar: Tar) -> Iterator[tarfile.TarInfo]:
    """The members of a sample one after another, also where `tar` packed a folder in any order."""
    if not tar.is_plain:
        return tar.files()
    samples: dict[str, list[tarfile.TarInfo]] = {}
    for member in tar.files():
        samples.setdefault(_key(member), []).append(member)
    return itertools.chain.from_iterable(samples.values())


def _key(member: tarfile.TarInfo) -> str:
    folder, name = posixpath.split(posixpath.normpath(member.name))
    return posixpath.join(folder, name.partition(".")[0])


def _suffix(member: tarfile.TarInfo) -> str:
    return posixpath.basename(member.name).partition(".")[2]


def _content(tar: Tar, member: tarfile.TarInfo, key: str, chosen_audio: str | None) -> Embedded | bytes | None:
    if _suffix(member) == chosen_audio if chosen_audio else is_audio_name(member.name):
        return tar.audio(member, key)
    return tar.read(member) if member.name.lower().rpartition(".")[2] in ("json", *_TEXT_SUFFIXES) else None


def _record(parts: dict[str, Embedded | bytes | None], place: Place, options: ReadOptions) -> dict[str, Any]:
    """The keys of the JSON members, and each text member under its suffix."""
    record: dict[str, Any] = {}
    for suffix, content in parts.items():
        if isinstance(content, Embedded):
            if _AUDIO in record:
                raise DataError(f"it has several recordings. Choose one with columns={{'audio': {suffix!r}}}")
            record[_AUDIO] = content if options.needs_audio else content._replace(content=None)
        elif content is not None:
            text = decode_text(content, str(place), options.encoding)
            record |= _fields(text) if suffix.lower().endswith("json") else {suffix.removesuffix(".txt"): text}
    return record


def _fields(text: str) -> dict[str, Any]:
    try:
        fields = decode_json(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"its .json is no JSON: {error}") from None
    if not isinstance(fields, dict):
        raise DataError(f"its .json should be an object with named fields, not {fields!r:.40}")
    return fields
