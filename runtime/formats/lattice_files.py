"""The lattices of many utterances: a folder of SLF files, a list of such files, or all of them in one."""

import hashlib
import os
import re
import urllib.parse
from collections.abc import Collection, Iterator
from pathlib import Path, PureWindowsPath

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.lattice import Lattice
from runtime.formats.slf import Entry, parse_slf, slf_text
from runtime.formats.text import FilePath, composed, read_lines, read_raw_lines
from runtime.progress import with_progress

_SUFFIX = re.compile(r"\.(lat|slf|htk|lattice)(\.gz)?$", re.IGNORECASE)
_FIRST_FIELD = re.compile(r"[A-Za-z]\w*=")
_LONGEST_NAME = 200


def write_lattice(folder: FilePath, tag: str, lattice: Lattice) -> None:
    """As TAG.lat.gz, where what a file's name cannot hold is written as in a URL."""
    name = re.sub(r"^\.", "%2E", urllib.parse.quote(tag, safe="")) or "%"
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 17]}-{hashlib.sha256(tag.encode()).hexdigest()[:16]}"
    write_text(Path(folder, f"{name}.lat.gz"), slf_text(tag, lattice))


def read_lattices(
    source: FilePath, encoding: str | None = None, non_words: Collection[str] = ()
) -> Iterator[tuple[str, Lattice]]:
    """Tags and lattices, one at a time. A lattice that does not name its utterance is named by its file."""
    origins: dict[str, Path] = {}
    files = _files(Path(source), encoding)
    for name, file in with_progress(files, "lattice files", len(files)):
        entries = parse_slf(read_lines(file, encoding), file, encoding, non_words)
        for entry in with_progress(entries, "lattices") if len(files) == 1 else entries:
            tag = _tag(entry, composed(_SUFFIX.sub("", name)))
            if tag in origins:
                raise DataError(
                    f"There are two lattices of {tag!r}, in {origins[tag]} and {file}. "
                    "Remove one, or give each its own UTTERANCE=."
                )
            origins[tag] = file
            yield tag, entry.lattice


def _tag(entry: Entry, name: str) -> str:
    if entry.utterance is None:
        return name
    features = PureWindowsPath(entry.utterance)  # HVite writes the name of the feature file, with either slash
    if not entry.is_ours and features.suffix and features.stem == Path(name).name:
        return features.stem
    return entry.utterance


def _files(source: Path, encoding: str | None) -> list[tuple[str, Path]]:
    """Each with its name, which in a folder includes the folders below that."""
    if source.is_dir():
        paths = sorted(path.relative_to(source) for path in source.rglob("*") if _SUFFIX.search(path.name))
        paths = [path for path in paths if (source / path).is_file() and not path.name.startswith(".")]
        if not paths:
            raise DataError(f"{source} holds no lattice: no file ends in .lat, .slf or .htk, with or without .gz.")
        return [(path.as_posix(), source / path) for path in paths]
    first = next(_significant_lines(source, encoding), None)
    if first is None or _FIRST_FIELD.match(first):
        return [(source.name, source)]
    files = [source.parent / line for line in _significant_lines(source, encoding)]
    if absent := [file for file in files if not os.path.isfile(file)]:
        raise DataError(
            f"{source} is neither in HTK's SLF nor a list of such files, since there is no {str(absent[0])[:300]!r}. "
            "Names in a list count from its own folder. Convert Kaldi's lattices with its utils/convert_slf.pl."
        )
    return [(file.name, file) for file in files]


def _significant_lines(path: Path, encoding: str | None) -> Iterator[str]:
    return (line for line in map(str.strip, read_raw_lines(path, encoding)) if line and not line.startswith("#"))
