"""Manifests with one JSON object per utterance, such as NeMo's: as JSON lines, or as one list."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from runtime.corpus.readers.entries import Finding, Place, Problem, ReadOptions, malformed
from runtime.corpus.readers.manifest import Manifest
from runtime.formats.literal import parse_list_items
from runtime.formats.text import first_characters, read_raw_lines, read_text

Record = tuple[Place, dict[str, Any]]


def read_records(path: str, encoding: str | None, most_lines: int | None = None) -> Iterator[Record | Problem]:
    """The objects of a file."""
    if first_characters(path, encoding).startswith("["):
        return list_records(read_text(path, encoding), path)
    return _line_records(path, itertools.islice(read_raw_lines(path, encoding), most_lines))


def first_record(path: str, encoding: str | None) -> dict[str, Any]:
    """The first object that can be read; empty if there is none near the beginning."""
    records = itertools.islice(read_records(path, encoding, most_lines=10_000), 100)
    return next((record[1] for record in records if not isinstance(record, Problem)), {})


def list_records(text: str, name: str) -> Iterator[Record | Problem]:
    """The dicts of a JSON or Python list."""
    for line, item in parse_list_items(text, name):
        yield _checked(Place(name, line), item)


def read_manifest(path: str, options: ReadOptions) -> Iterator[Finding]:
    manifest = Manifest(path, options)
    for record in read_records(path, options.encoding):
        yield record if isinstance(record, Problem) else manifest.entry(*record)


def _line_records(path: str, lines: Iterator[str]) -> Iterator[Record | Problem]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = Place(path, number)
        try:
            value = decode_json(line)
        except RecursionError:
            yield malformed(place, "values are nested too deep")
        except ValueError as error:
            yield malformed(place, f"not one JSON object: {getattr(error, 'msg', error)}, in {line!r:.60}")
        else:
            yield _checked(place, value)


def _checked(place: Place, value: object) -> Record | Problem:
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return place, value
    return malformed(place, f"expected an object with named fields, found {value!r:.40}")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise ValueError("a key occurs twice")
    return values


decode_json = json.JSONDecoder(object_pairs_hook=_unique_keys).decode
