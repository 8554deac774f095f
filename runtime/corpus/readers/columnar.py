"""Parquet and Arrow files, as Hugging Face's datasets writes them. Audio lies in a column, or in files."""

import contextlib
import dataclasses
import io
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

from runtime.corpus.readers.entries import Finding, Place, ReadOptions, malformed
from runtime.corpus.readers.fields import match_columns
from runtime.corpus.readers.manifest import Embedded, Manifest
from runtime.errors import DataError
from runtime.extras import import_extra
from runtime.formats.text import composed

_BATCH_ROWS = 32


def read_columnar(path: str, options: ReadOptions) -> Iterator[Finding]:
    arrow = import_extra("pyarrow", "parquet")
    try:
        with _open(arrow, path) as (schema, batches):
            yield from _findings(path, schema, batches, options)
    except DataError:
        raise
    except (arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{path} is damaged or cut short, or neither Parquet nor Arrow ({cause:.200}).") from None


@contextlib.contextmanager
def _open(arrow: Any, path: str) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The schema, and the rows in batches."""
    with open(path, "rb") as file:
        signature = file.peek(6)[:6]
        if signature.startswith(b"PAR1"):
            table = import_extra("pyarrow.parquet", "parquet").ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            yield table.schema_arrow, table.iter_batches(_BATCH_ROWS, use_threads=False)
            return
    with arrow.memory_map(path) as mapped:
        if signature == b"ARROW1":
            reader = arrow.ipc.open_file(mapped)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = arrow.ipc.open_stream(mapped)
            yield reader.schema, iter(reader)


def _findings(path: str, schema: Any, batches: Iterator[Any], options: ReadOptions) -> Iterator[Finding]:
    holding_audio = [field.name for field in schema if _holds_audio(field.type)]
    if len(holding_audio) == 1:  # it counts before a column of the paths that the audio once had
        options = dataclasses.replace(options, columns={"audio": holding_audio[0], **options.columns})
    manifest = Manifest(path, options)
    try:
        used = {column.name for column in match_columns(schema.names, options.columns).values()}
        used |= {name.partition(".")[0] for name in options.columns.values() if name}
        names = [field.name for field in schema if field.name in used or _is_small(field.type)]
        audio = manifest.columns_of((*schema.names, *_nested_choices(schema.names, options))).get("audio")
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    class_names = _class_names(schema)
    shard = composed(os.path.splitext(os.path.basename(path))[0])
    for number, row in enumerate(_rows(batches, names), 1):
        place = Place(f"{path}, row {number}")
        for name, labels in class_names.items():
            if isinstance(row.get(name), int) and 0 <= row[name] < len(labels):
                row[name] = labels[row[name]]
        try:
            if audio is not None and audio.name in row:
                row[audio.name] = _audio(row[audio.name], f"{shard}/{number}", options)
        except DataError as error:
            yield malformed(place, error)
        else:
            yield manifest.entry(place, row)


def _nested_choices(names: list[str], options: ReadOptions) -> list[str]:
    return [name for name in options.columns.values() if name and name not in names and name.partition(".")[0] in names]


def _rows(batches: Iterator[Any], names: list[str]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        batch.validate(full=True)  # pyarrow trusts the offsets in an Arrow file
        for first in range(0, len(batch), _BATCH_ROWS):
            yield from batch.select(names).slice(first, _BATCH_ROWS).to_pylist()


def _audio(value: Any, row_name: str, options: ReadOptions) -> object:
    """Embedded, unless the row only names a file."""
    parts = value if isinstance(value, dict) else {"bytes": value}
    content = parts.get("bytes")
    if not isinstance(content, bytes):
        if parts.get("array") is None:
            return value
        content = _as_wav(parts["array"], parts.get("sampling_rate"))
    path = parts.get("path")
    has_name = isinstance(path, str) and path and "tag" not in options.columns
    tag = os.path.splitext(os.path.basename(str(path)))[0] if has_name else row_name
    return Embedded(tag, content=content if options.needs_audio else None)


def _as_wav(samples: Any, rate: Any) -> bytes:
    """Samples that were stored as numbers: of shape [time], or [channels, time]."""
    file = io.BytesIO()
    try:
        array = np.asarray(samples)
        if array.dtype.kind != "f":
            raise ValueError("the samples are no floating-point numbers")
        soundfile.write(file, array.T, rate, "FLOAT", format="WAV")
    except (ValueError, TypeError, OverflowError, soundfile.LibsndfileError) as error:
        raise DataError(f"the audio is no array of samples with a sampling_rate ({error})") from None
    return file.getvalue()


def _holds_audio(kind: Any) -> bool:
    names = {kind.field(index).name for index in range(kind.num_fields)}
    return {"bytes", "path"} <= names or {"array", "sampling_rate"} <= names


def _is_small(kind: Any) -> bool:
    """Stored features and further recordings do not become attributes."""
    return not any(word in str(kind) for word in ("list", "binary", "extension"))


def _class_names(schema: Any) -> dict[str, list[Any]]:
    """datasets stores a ClassLabel, such as a language, as an index."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: list(each["names"]) for name, each in features.items() if "names" in each}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}
