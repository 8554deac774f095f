"""Bliss XML, the corpus format of RASR and i6_core. It is read as a stream, and entities are refused."""

import contextlib
import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import Finding, Place, ReadOptions, make_entry, malformed
from runtime.errors import DataError
from runtime.formats.text import declared_encoding, open_binary, read_raw_lines

MAX_DEPTH = 100  # of elements, and of included files
MAX_INCLUDES = 100_000
MAX_TOKEN_BYTES = 1 << 25  # of a comment or a tag: expat before 2.6 parses an unfinished one again for each block

_BLOCK_BYTES = 1 << 20


@dataclasses.dataclass
class _Element:
    """An open corpus, subcorpus, recording or segment."""

    kind: str
    tag: str  # its name, after those of the elements around it
    attributes: dict[str, str]
    place: Place
    speaker: str | None = None
    orths: list[list[str]] = dataclasses.field(default_factory=list)  # each in the pieces in which it arrived
    segments: list["_Element"] = dataclasses.field(default_factory=list)


def read_bliss(path: str, options: ReadOptions) -> Iterator[Finding]:
    return _File(path, AudioFinder(path, options), options.encoding, includer=None).findings()


class _File:
    """The parser of one file. Its handlers queue findings and included files, for `findings` to hand on."""

    def __init__(self, path: str, finder: AudioFinder, encoding: str | None, includer: "_File | None") -> None:
        self._path = path
        self._finder = finder
        self._encoding = encoding
        self._chain: list[str] = [*(includer._chain if includer else []), os.path.realpath(path)]
        self._included: Counter[str] = includer._included if includer else Counter()  # shared by all files
        self._root: _File = includer._root if includer else self
        self._includes_so_far = 0
        self._audio_by_name: dict[str, str | None] = includer._audio_by_name if includer else {}  # shared as well
        self._around = includer._scopes[-1] if includer else None  # an included corpus continues this element
        self._open_names: list[str] = []
        self._scopes: list[_Element] = []
        self._queue: list[Finding | _File] = []

    def findings(self) -> Iterator[Finding]:
        encoding, blocks = _read_blocks(self._path, self._encoding)
        self._parser = parser = expat.ParserCreate(encoding)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        size = 0
        for block in blocks:
            self._parse(block, is_last=False)
            size += len(block)
            if size - parser.CurrentByteIndex > MAX_TOKEN_BYTES:
                self._refuse(f"a comment or a tag is longer than {MAX_TOKEN_BYTES:,} bytes. Remove it")
            yield from self._drain()
        self._parse(b"", is_last=True)
        yield from self._drain()

    def _parse(self, block: bytes, is_last: bool) -> None:
        try:
            self._parser.Parse(block, is_last)
        except expat.ExpatError as error:
            self._refuse(f"this is not well-formed XML: {expat.ErrorString(error.code)}")
        except DataError:
            raise
        except (LookupError, ValueError) as error:
            self._refuse(f"its encoding cannot be read ({error}). Save it as UTF-8")

    def _drain(self) -> Iterator[Finding]:
        queue, self._queue = self._queue, []
        for item in queue:
            yield from item.findings() if isinstance(item, _File) else [item]

    def _start(self, kind: str, attributes: dict[str, str]) -> None:
        self._open_names.append(kind)
        if len(self._open_names) > MAX_DEPTH:
            self._refuse(f"elements are nested more than {MAX_DEPTH} deep")
        if not self._scopes:
            self._start_corpus(kind, attributes)
            return
        scope = self._scopes[-1]
        if kind in ("subcorpus", "recording", "segment"):
            if (kind == "segment") != (scope.kind == "recording") or scope.kind == "segment":
                self._refuse(f"<{kind}> cannot stand inside <{scope.kind}>")
            name = attributes.get("name") or (str(len(scope.segments) + 1) if kind == "segment" else "")
            if not name:
                self._refuse(f"<{kind}> has no name")
            self._scopes.append(_Element(kind, f"{scope.tag}/{name}", attributes, self._place(), scope.speaker))
        elif kind == "include":
            self._include(attributes.get("file", ""))
        elif kind == "speaker":
            scope.speaker = attributes.get("name")
        elif kind == "speaker-description" and scope.kind in ("recording", "segment"):
            scope.speaker = scope.speaker or attributes.get("name")
        elif kind == "orth":
            scope.orths.append([])

    def _start_corpus(self, kind: str, attributes: dict[str, str]) -> None:
        if kind != "corpus":
            self._refuse(f"this is no Bliss corpus: it begins with <{kind[:40]}>, not <corpus>")
        around = self._around
        tag, speaker = (around.tag, around.speaker) if around else (attributes.get("name", ""), None)
        self._scopes.append(_Element(kind, tag, attributes, self._place(), speaker))

    def _text(self, text: str) -> None:
        if "orth" in self._open_names and self._scopes[-1].orths:
            self._scopes[-1].orths[-1].append(text)

    def _end(self, kind: str) -> None:
        self._open_names.pop()
        if kind in ("subcorpus", "recording", "segment"):
            element = self._scopes.pop()
            if kind == "segment":
                self._scopes[-1].segments.append(element)
            elif kind == "recording":  # only now is its speaker certain
                self._queue.extend(self._entry(element, segment) for segment in element.segments)

    def _entry(self, recording: _Element, segment: _Element) -> Finding:
        if len(segment.orths) > 1:
            return malformed(segment.place, "the segment has several <orth> elements. Keep one")
        audio = recording.attributes.get("audio")
        return make_entry(
            segment.place,
            tag=segment.tag.removeprefix("/"),
            text="".join(segment.orths[0]) if segment.orths else None,
            audio=self._finder.path(audio) if audio else None,
            start=segment.attributes.get("start"),
            end=segment.attributes.get("end"),
            channel=segment.attributes.get("track"),
            speaker=segment.speaker or recording.speaker,
            recording=self._recording_name(recording),
        )

    def _recording_name(self, recording: _Element) -> str:
        """Its own name, unless another subcorpus gave that to other audio: STM and CTM files must tell them apart."""
        name, audio = recording.attributes["name"], recording.attributes.get("audio")
        return name if self._audio_by_name.setdefault(name, audio) == audio else recording.tag.removeprefix("/")

    def _include(self, name: str) -> None:
        path = os.path.join(os.path.dirname(self._path), name)
        if not os.path.isfile(path):
            self._refuse(f"the included file {path} does not exist")
        if os.path.realpath(path) in self._chain:
            self._refuse(f"{path} includes itself")
        self._included[os.path.realpath(path)] += 1
        self._root._includes_so_far += 1
        is_repeat = self._included[os.path.realpath(path)] > 1  # only so can a few files include very many
        count = self._root._all_includes if is_repeat else self._root._includes_so_far
        if len(self._chain) >= MAX_DEPTH or max(count, self._root._includes_so_far) > MAX_INCLUDES:
            self._refuse(f"more than {MAX_INCLUDES:,} files are included, or more than {MAX_DEPTH} within each other")
        self._queue.append(_File(path, self._finder, self._encoding, includer=self))

    @functools.cached_property
    def _all_includes(self) -> int:
        return _count_includes(self._path, self._encoding, {}, MAX_DEPTH)

    def _refuse_entity(self, name: str, *details: object) -> NoReturn:
        self._refuse(f"the XML entity {name[:40]!r} is not expanded. Write out its text")

    def _refuse(self, cause: str) -> NoReturn:
        raise DataError(f"{self._place()}: {cause}.")

    def _place(self) -> Place:
        return Place(self._path, self._parser.CurrentLineNumber)


def _count_includes(path: str, encoding: str | None, counted: dict[str, int], depth: int) -> int:
    """At any depth below `path`, parsing each file once. Faults are left to the reader, which knows their place."""
    real = os.path.realpath(path)
    if real in counted or not depth or not os.path.isfile(path):
        return counted.get(real, 0)
    counted[real] = 0
    names: Counter[str] = Counter()

    def start(kind: str, attributes: dict[str, str]) -> None:
        if kind == "include":
            names[attributes.get("file", "")] += 1

    def stop(*details: object) -> NoReturn:
        raise ValueError

    with contextlib.suppress(expat.ExpatError, LookupError, ValueError):
        declared, blocks = _read_blocks(path, encoding)
        parser, size = expat.ParserCreate(declared), 0
        parser.StartElementHandler, parser.EntityDeclHandler = start, stop
        for block in blocks:
            parser.Parse(block)
            size += len(block)
            if size - parser.CurrentByteIndex > MAX_TOKEN_BYTES:
                break
    for name, times in names.items():
        below = _count_includes(os.path.join(os.path.dirname(path), name), encoding, counted, depth - 1)
        counted[real] += times * (1 + below)
    return counted[real]


def _read_blocks(path: str, encoding: str | None) -> tuple[str | None, Iterator[bytes]]:
    if encoding or declared_encoding(path) is None:
        return "utf-8", _line_blocks(read_raw_lines(path, encoding))
    return None, _raw_blocks(path)


def _line_blocks(lines: Iterator[str]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        block += line.encode() + b"\n"
        if len(block) >= _BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def _raw_blocks(path: str) -> Iterator[bytes]:
    with open_binary(path) as file:
        yield from iter(lambda: file.read(_BLOCK_BYTES), b"")
