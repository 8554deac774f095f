"""Lhotse's manifests: cuts, also as Shar with their audio in tars, or supervisions with the recordings beside them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import Entry, Finding, Place, Problem, ReadOptions, make_entry, malformed
from runtime.corpus.readers.records import read_records
from runtime.corpus.readers.webdataset import open_tar
from runtime.errors import DataError
from runtime.formats.audio_members import file_of
from runtime.formats.text import clean_transcript

_SHAR_CUTS = re.compile(r"cuts\.([0-9]+)\.jsonl(\.gz)?")
_SHAR_AUDIO = re.compile(r"recording\.([0-9]+)\.tar")
_CUT_TOLERANCE = 0.01  # seconds
_FAULTS = (DataError, LookupError, TypeError, AttributeError, OverflowError)  # from JSON of an unexpected shape


class _Clipped(NamedTuple):
    """A supervision of which a Shar cut has only a part of the audio."""

    place: Place
    tag: str


def kind_of(record: Mapping[str, Any]) -> str | None:
    """Which of Lhotse's manifests holds such a record, by the word in their file names; None if none does."""
    if str(record.get("type")).endswith("Cut") or {"supervisions", "recording"} <= record.keys():
        return "cuts"
    if {"id", "sources", "sampling_rate"} <= record.keys():
        return "recordings"
    names_audio = any(word in key.lower() for key in record for word in ("audio", "path", "file", "wav"))
    return "supervisions" if {"id", "recording_id", "start", "duration"} <= record.keys() and not names_audio else None


def read_cuts(path: str, options: ReadOptions) -> Iterator[Finding]:
    """One utterance for each supervision, and one without text for a cut that has none. A folder is Shar's."""
    names = sorted(filter(_SHAR_CUTS.fullmatch, os.listdir(path))) if os.path.isdir(path) else None
    files = [path] if names is None else [os.path.join(path, name) for name in names]
    return _without_repeats((finding for file in files for finding in _read_cut_file(file, options)), options)


def _read_cut_file(path: str, options: ReadOptions) -> Iterator[Finding | _Clipped]:
    finder = AudioFinder(path, options)
    members = _shar_members(path) if options.needs_audio else {}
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
            recording, start = cut.get("recording"), cut["start"]
            is_shar = recording is not None and any(source["type"] == "shar" for source in recording["sources"])
            if is_shar:  # its file holds this cut alone
                member = members.get(cut["id"])
                if member is None and options.needs_audio:
                    raise DataError(
                        f"the cut {cut['id']!r:.60} is of Lhotse Shar, but no recording.*.tar has its audio"
                    )
                source = cut["recording"]["sources"][0] | {"source": member}
                recording, start = {"id": cut["id"], "sources": [source]}, 0
            for supervision in cut.get("supervisions") or [whole]:
                if is_shar and not _lies_within(supervision, cut):
                    yield _Clipped(place, str(supervision["id"]))
                else:
                    yield _entry(place, supervision, recording, start, finder)
        except _FAULTS as error:
            yield _fault(place, error)


def shar_cuts_of(path: str) -> str | None:
    """If `path` is one of Shar's tars of recordings, the file of its cuts."""
    folder, name = os.path.split(path)
    if not (number := _SHAR_AUDIO.fullmatch(name)):
        return None
    candidates = (os.path.join(folder, f"cuts.{number[1]}.jsonl{suffix}") for suffix in (".gz", ""))
    return next(filter(os.path.isfile, candidates), None)


def _lies_within(supervision: Any, cut: Any) -> bool:
    start = _seconds(supervision["start"])
    return start >= 0 and start + supervision["duration"] <= cut["duration"] + _CUT_TOLERANCE


def _shar_members(cuts: str) -> dict[str, str | None]:
    """The audio of each cut, by its id. Empty unless these cuts are Shar's."""
    folder, name = os.path.split(cuts)
    number = _SHAR_CUTS.fullmatch(name)
    if not number or not os.path.isfile(path := os.path.join(folder, f"recording.{number[1]}.tar")):
        return {}
    with open_tar(path) as tar:
        files = (member for member in tar.files() if not member.name.endswith((".json", ".nodata", ".nometa")))
        return {os.path.splitext(member.name)[0]: tar.audio(member, "").member for member in files}


def _without_repeats(findings: Iterator[Finding | _Clipped], options: ReadOptions) -> Iterator[Finding]:
    """Lhotse repeats a supervision in each cut that it overlaps. One that differs stays, as a duplicate id."""
    seen: dict[str, int] = {}
    clipped: dict[str, Place] = {}
    for finding in findings:
        if isinstance(finding, _Clipped):
            clipped.setdefault(clean_transcript(finding.tag), finding.place)
            continue
        if isinstance(finding, Entry):
            each = finding.utterance
            is_in_tar = each.audio is not None and file_of(each.audio) != each.audio
            where = None if is_in_tar or each.audio is None else (each.audio, each.channel, round(each.start, 4))
            identity = hash((each.text, each.duration, where))
            if seen.get(each.tag) == identity:
                options.note("A supervision that several cuts repeat is read once")
                continue
            seen.setdefault(each.tag, identity)
        yield finding
    for tag, place in clipped.items():
        if tag not in seen:
            cause = f"no cut holds all of the supervision {tag!r}. Export the cuts after trim_to_supervisions"
            yield Problem(place, "segment past the end", cause)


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
    if source["type"] != "shar" and not (source["type"] in ("file", "command") and isinstance(source["source"], str)):
        raise DataError(f"audio of the type {source['type']!r:.40} cannot be read. Store it as files")
    audio = source["source"] if source["type"] == "shar" else None
    custom = supervision.get("custom")
    return make_entry(
        place,
        tag=supervision["id"],
        text=supervision.get("text"),
        audio=finder.path(source["source"]) if source["type"] == "file" else audio,
        command=source["source"] if source["type"] == "command" else None,
        start=round(_seconds(cut_start) + _seconds(supervision["start"]), 9),
        duration=supervision["duration"],
        channel=channel,
        speaker=supervision.get("speaker"),
        recording=recording["id"],
        language=supervision.get("language"),
        attributes={"gender": supervision.get("gender"), **(custom if isinstance(custom, dict) else {})},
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
