"""From the rows or records of any manifest to entries."""

import functools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import Entry, Finding, Place, ReadOptions, make_entry, malformed, parse_seconds
from runtime.corpus.readers.fields import IN_SAMPLES, TIMES, Column, match_columns, require_columns
from runtime.corpus.readers.stray_times import find_stray_times, refuse_times_of_any_name
from runtime.errors import DataError
from runtime.formats.audio import layout_of
from runtime.formats.corpus import Utterance

Columns = Mapping[str, Column]

_OF_THE_AUDIO_ITSELF = ("path", "file", "bytes", "array", "sampling_rate")


class Embedded(NamedTuple):
    """Audio that a record holds, in place of the name of a file."""

    tag: str  # for a record without an id
    member: str | None = None  # where it can be read in place
    content: bytes | None = None  # otherwise


class Manifest:
    def __init__(self, path: str, options: ReadOptions) -> None:
        self._options = options
        self._finder = AudioFinder(path, options)
        self.columns_of = functools.lru_cache(maxsize=100)(self._match)
        self._layout_of = functools.lru_cache(maxsize=100)(layout_of)
        self._previous: Utterance | None = None

    def entry(self, place: Place, record: dict[str, Any], columns: Columns | None = None) -> Finding:
        """Without `columns`, the record's keys tell them. A DataError means that no record can be trusted."""
        try:
            record = record | self._chosen_parts(record)
            columns = self.columns_of(tuple(record)) if columns is None else columns
            record, columns = self._adapt(record, dict(columns))
            values = self._values(record, columns)
        except DataError as error:
            return malformed(place, error)
        audio = record[columns["audio"].name] if "audio" in columns else None
        finding = make_entry(place, **values)
        if not isinstance(finding, Entry) or audio is None:
            return finding
        if "tag" not in columns:
            finding = _with_own_tag(finding)
        if isinstance(audio, Embedded):
            finding = finding._replace(content=audio.content, whole_file=not columns.keys() & {"start", "end"})
        try:
            return self._with_stray_times(finding, values, columns)
        except DataError as error:
            raise DataError(f"{place}: {error}.") from None

    def _match(self, names: tuple[str, ...]) -> Columns:
        columns = match_columns(names, self._options.columns)
        require_columns(names, columns, self._options)
        note_columns(columns, self._options)
        return columns

    def _chosen_parts(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A choice such as "segment.start" names a key of a nested object, or one end of a pair."""
        parts = {}
        for name in filter(None, self._options.columns.values()):
            outer, _, inner = name.partition(".")
            value = record.get(outer)
            if isinstance(value, list) and len(value) == 2:
                value = dict(zip(("start", "end"), value, strict=True))
            if isinstance(value, dict) and inner in value:
                parts[name] = value[inner]
        return parts

    def _adapt(self, record: dict[str, Any], columns: dict[str, Column]) -> tuple[dict[str, Any], Columns]:
        """Bring the audio into one of two forms: the name of a file, or Embedded."""
        if "audio" not in columns:
            return record, columns
        key = columns["audio"].name
        audio = record[key]
        if isinstance(audio, Embedded) and not any(self._options.columns.get(field) for field in ("start", "end")):
            columns.pop("start", None)  # they tell where it was cut from
            columns.pop("end", None)
        elif isinstance(audio, dict):
            record[key] = audio.get("path") or audio.get("file")
            inner = {name: value for name, value in audio.items() if name not in _OF_THE_AUDIO_ITSELF}
            record |= {f"{key}.{name}": value for name, value in inner.items()}
            matched = match_columns(list(map(str, inner)), {})
            wanted = ("channel", *(TIMES if "start" in matched or "end" in matched else ()))
            for field in (matched.keys() & wanted) - columns.keys() - self._options.columns.keys():
                columns[field] = matched[field]._replace(name=f"{key}.{matched[field].name}")
        return record, columns

    def _values(self, record: dict[str, Any], columns: Columns) -> dict[str, Any]:
        """By field. Without an id, the entry is named for its audio."""
        values = {field: record[column.name] for field, column in columns.items()}
        used = {column.name for column in columns.values()}
        values["attributes"] = {name: value for name, value in record.items() if name and name not in used}
        if "audio" in columns:
            if isinstance(audio := values["audio"], Embedded):
                values["audio"], name = audio.member, audio.tag
            else:
                values["audio"] = self._find(audio, columns["audio"].name)
                name = self._finder.recording_name(values["audio"])
            values["recording"] = values.get("recording") or name
            values.setdefault("tag", name)
        for field in TIMES:
            if field in values:
                values[field] = self._seconds(values[field], field, columns[field], values.get("audio"))
        return values

    def _with_stray_times(self, entry: Entry, values: Mapping[str, Any], columns: Columns) -> Entry:
        """Once the user has chosen a column for the end, or said that there is none, nothing is stray."""
        chosen, utterance = self._options.columns, entry.utterance
        if (
            not (utterance.attributes and self._options.needs_audio)
            or "end" in chosen
            or chosen.get("start", "") is None
        ):
            return entry
        known = {field: values[field] for field in TIMES if values.get(field) is not None}
        stray = find_stray_times(utterance.attributes, known, columns["start"].name if "start" in columns else "")
        previous, self._previous = self._previous, utterance
        if previous and utterance.audio and not stray and "start" not in columns:
            is_same_audio = (previous.audio, previous.channel) == (utterance.audio, utterance.channel)
            if is_same_audio and previous.text != utterance.text:
                refuse_times_of_any_name(utterance.attributes, previous.attributes)
        return entry._replace(stray_times=stray) if stray else entry

    def _find(self, name: object, column: str) -> str:
        if not (isinstance(name, str) and name.strip()) or "\0" in name:
            raise DataError(f"{column!r} names no audio file")
        path = self._finder.path(name)
        if "." not in name and not os.path.exists(path):  # such as a last row that says "Total"
            raise DataError(f"{name!r:.40} is not the name of an audio file, which has a suffix")
        return path

    def _seconds(self, value: object, field: str, column: Column, audio: str | None) -> float | None:
        if column.units_per_second != IN_SAMPLES:
            return parse_seconds(value, f"the {field}", column.units_per_second)
        if audio is None and self._options.needs_audio:
            raise DataError(f"{column.name!r} is in samples, which needs audio in files")
        if audio is None or not (self._options.needs_audio or os.path.isfile(audio)):
            return None
        sample_rate, _ = self._layout_of(audio)
        return parse_seconds(value, f"the {field}", sample_rate)


def note_columns(columns: Columns, options: ReadOptions) -> None:
    units = {1: "", 1000: " in milliseconds", IN_SAMPLES: " in samples"}
    named = [
        f"{field} is {each.name!r}{units[each.units_per_second] * (field in TIMES)}" for field, each in columns.items()
    ]
    options.note(f"Columns: {', '.join(named)}")


def _with_own_tag(entry: Entry) -> Entry:
    """Tell the segments of one file apart by channel and by start, in milliseconds."""
    utterance = entry.utterance
    channel = f"-ch{utterance.channel}" if utterance.channel else ""
    start = f"-{round(utterance.start * 1000):08d}" if utterance.start else ""
    return entry.replace(tag=utterance.tag + channel + start) if channel or start else entry
