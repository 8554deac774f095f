"""Lhotse's manifests: cuts, or supervisions with the recordings in a file beside them."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import Finding, Place, Problem, ReadOptions, make_entry, malformed
from runtime.corpus.readers.records import read_records
from runtime.errors import DataError

_FAULTS = (DataError, LookupError, TypeError, AttributeError, OverflowError)  # from JSON of an unexpected shape


def kind_of(record: Mapping[str, Any]) -> str | None:
    """Which of Lhotse's manifests holds such a record, by the word in their file names; None if none does."""
    if str(record.get("type")).endswith("Cut") or {"supervisions", "recording"} <= record.keys():
        return "cuts"
    if {"id", "sources", "sampling_rate"} <= record.keys():
        return "recordings"
    names_audio = any(word in key.lower() for key in record for word in ("audio", "path", "file", "wav"))
    return "supervisions" if {"id", "recording_id", "start", "duration"} <= record.keys() and not names_audio else None


def read_cuts(path: str, options: ReadOptions) -> Iterator[Finding]:
    """One utterance for each supervision, and one without text for a cut that has none."""
    finder = AudioFinder(path, options)
    for record in read_records(path, options.encoding):
        if isinstance(record, Problem):
            yield record
            continue
        place, cut = record
        try:
            if cut.get("type") in ("MixedCut", "PaddingCut"):
                raise DataError(
                    f"a {cut['type']} is no stretch of one file. Use the cuts from before mixing or padding"
                )
            whole = {"id": cut["id"], "start": 0, "duration": cut["duration"], "channel": cut.get("channel")}
            for supervision in cut.get("supervisions") or [whole]:
                yield _entry(place, supervision, cut.get("recording"), cut["start"], finder)
        except _FAULTS as error:
            yield _fault(place, error)


def read_supervisions(path: str, options: ReadOptions) -> Iterator[Finding]:
    recordings_path = partner(path, "supervisions", "recordings")
    finder = AudioFinder(recordings_path, options)
    recordings: dict[str, dict[str, Any]] = {}
    for record in read_records(recordings_path, options.encoding):
        if isinstance(record, Problem):
            yield record
        elif (name := str(record[1].get("id"))) in recordings:
            yield Problem(record[0], "duplicate id", f"the recording {name!r} is listed twice")
        else:
            recordings[name] = {key: record[1].get(key) for key in ("id", "sources", "transforms")}
    for record in read_records(path, options.encoding):
        if isinstance(record, Problem):
            yield record
            continue
        place, supervision = record
        if (name := str(supervision.get("recording_id"))) not in recordings:
            yield Problem(place, "missing audio", f"{recordings_path} has no recording {name!r}")
            continue
        try:
            yield _entry(place, supervision, recordings[name], 0, finder)
        except _FAULTS as error:
            yield _fault(place, error)


def partner(path: str, own_kind: str, other_kind: str) -> str:
    """The other file of a pair of recordings and supervisions."""
    folder, name = os.path.split(path)
    other = os.path.join(folder, name.replace(own_kind, other_kind))
    for candidate in (other, other + ".gz", other.removesuffix(".gz")) if own_kind in name else ():
        if os.path.isfile(candidate):
            return candidate
    raise DataError(f"{path} holds Lhotse {own_kind}. It needs a file beside it, named alike but for {other_kind!r}.")


def _entry(place: Place, supervision: Any, recording: Any, cut_start: object, finder: AudioFinder) -> Finding:
    if recording is None:
        raise DataError("the cut has no recording, and stored features are not read")
    if changes := [each["name"] for each in recording.get("transforms") or [] if each["name"] != "Resample"]:
        raise DataError(f"the recording is changed by {changes[0]}. Use the manifests from before augmentation")
    source, channel = _find_channel(recording["sources"], supervision.get("channel", 0))
    if source["type"] not in ("file", "command") or not isinstance(source["source"], str):
        raise DataError(f"audio of the type {source['type']!r:.40} cannot be read. Store it as files")
    return make_entry(
        place,
        tag=supervision["id"],
        text=supervision.get("text"),
        audio=finder.path(source["source"]) if source["type"] == "file" else None,
        command=source["source"] if source["type"] == "command" else None,
        start=round(_seconds(cut_start) + _seconds(supervision["start"]), 9),
        duration=supervision["duration"],
        channel=channel,
        speaker=supervision.get("speaker"),
        recording=recording["id"],
    )


def _seconds(start: object) -> float:
    """It may be negative: a supervision can begin before its cut."""
    if not isinstance(start, int | float):
        raise DataError(f"the start must be a number of seconds, not {start!r:.40}")
    return start


def _find_channel(sources: list[Any], wanted: int | list[int] | None) -> tuple[Any, int | None]:
    """Lhotse counts channels across a recording's files. Return the file, and the channel in it or None for all."""
    channels = wanted if isinstance(wanted, list) else [wanted or 0]
    for source in sources:
        if sorted(channels) == sorted(source["channels"]):
            return source, None
        if len(channels) == 1 and channels[0] in source["channels"]:
            return source, source["channels"].index(channels[0])
    raise DataError(f"{wanted!r:.40} is neither one channel of the recording nor all channels of one of its files")


def _fault(place: Place, error: Exception) -> Problem:
    return malformed(place, error if isinstance(error, DataError) else f"not in Lhotse's layout: {error!r}")
