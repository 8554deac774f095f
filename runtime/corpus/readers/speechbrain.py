"""SpeechBrain's manifests: CSV, or one JSON object by id. Paths begin with a placeholder, and times may be samples."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runtime.corpus.readers.entries import Finding, Place, ReadOptions, malformed, parse_seconds
from runtime.corpus.readers.fields import IN_SAMPLES, Column
from runtime.corpus.readers.manifest import Columns, Manifest
from runtime.corpus.readers.records import decode_json
from runtime.errors import DataError
from runtime.formats.text import read_text

JSON_BEGINNING = re.compile(r'\{\s*"(?:[^"\\]|\\.)*+"\s*:\s*\{')

_PLACEHOLDER = re.compile(r"^(?:\{\w+\}|\$\w+)/+")  # as in "{data_root}/a.wav"
_OLD_OPTIONS = re.compile(r"\b(start|stop):([0-9]+)")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,15}(\.0*)?")
_ID = "(id)"


def is_header(names: Sequence[str]) -> bool:
    return {"id", "duration", "wav"} <= {name.lower() for name in names}


def read_json(path: str, options: ReadOptions) -> Iterator[Finding]:
    try:
        records = decode_json(read_text(path, options.encoding))
    except DataError:
        raise
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not one JSON object by id, as SpeechBrain's manifests are: {error}") from None
    manifest = SpeechBrainManifest(path, options)
    for key, record in records.items():
        place = Place(f"{path}, entry {key!r:.60}")
        try:
            if not isinstance(record, dict):
                raise DataError(f"expected an object with named fields, found {record!r:.40}")
            columns = manifest.columns_of((_ID, *(name for name in record if name.lower() != "id")))
        except DataError as error:
            yield malformed(place, error)
        else:
            yield manifest.entry(place, record | {_ID: key}, {**columns, "tag": Column(_ID)})


class SpeechBrainManifest(Manifest):
    def _adapt(self, record: dict[str, Any], columns: dict[str, Column]) -> tuple[dict[str, Any], Columns]:
        if "audio" not in columns:
            return record, columns
        key = columns["audio"].name
        if times := dict(_OLD_OPTIONS.findall(str(record.get(f"{key}_opts")))):
            record[key] = {"file": record[key], **times}
        is_nested = isinstance(record[key], dict)
        record, adapted = super()._adapt(record, columns)
        if isinstance(record[key], str):
            record[key] = _PLACEHOLDER.sub("", record[key])
        fields = [field for field in ("start", "end") if field in adapted and field not in self._options.columns]
        if fields and (is_nested or _are_samples(record, adapted)):
            self._options.note("Starts and stops are in samples, as SpeechBrain has them")
            adapted = {**adapted, **{field: Column(adapted[field].name, IN_SAMPLES) for field in fields}}
        return record, adapted

    def _values(self, record: dict[str, Any], columns: Columns) -> dict[str, Any]:
        """Where the format was only guessed, the duration has to confirm the unit."""
        values = super()._values(record, columns)
        start, end, duration = values.get("start") or 0, values.get("end") or 0, values.get("duration")
        is_guess = self._options.format is None and end and columns["end"].units_per_second == IN_SAMPLES
        if is_guess and duration and not math.isclose(end - start, duration, rel_tol=0.01, abs_tol=0.1):
            raise DataError(
                f"as samples, its start and stop are {end - start:g} s apart, but its duration is {duration:g} s. "
                "If they are samples all the same, say format='speechbrain'"
            )
        return values


def _are_samples(record: Mapping[str, Any], columns: Columns) -> bool:
    """Its recipes differ. Samples are whole numbers, and lie further apart than the utterance has seconds."""
    if not all(field in columns and columns[field].units_per_second == 1 for field in ("start", "end")):
        return False
    start, stop = (str(record[columns[field].name]) for field in ("start", "end"))
    if not (_WHOLE_NUMBER.fullmatch(start) and _WHOLE_NUMBER.fullmatch(stop)):
        return False
    duration = parse_seconds(record[columns["duration"].name], "the duration") if "duration" in columns else None
    return float(stop) - float(start) > 10 * (duration or 60)
