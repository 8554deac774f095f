"""The fields of manifests, under the many names that tools and people give their columns and keys."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import (
    Entry,
    Finding,
    Place,
    ReadOptions,
    make_entry,
    malformed,
    parse_seconds,
)
from runtime.errors import DataError, abridged
from runtime.formats.text import composed

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au", ".m4a")
TIMES = ("start", "end", "duration")

# Names are compared in lower case, without spaces and punctuation. Those of a later group count only where no name of
# an earlier group occurs. Two names of one group are ambiguous.
_NAMES = {
    "audio": [
        "audio audiofilepath",
        "audiofile audiopath audiofilename wav wavfile wavpath wavfilename",
        "path filepath",
        "file filename",
    ],
    "text": ["text", "transcript transcription sentence orth words wrd tgttext"],
    "tag": ["tag seqname seqtag utteranceid uttid utt segmentid", "id", "key"],
    "start": ["start starttime begin offset"],
    "end": ["end endtime stop"],
    "duration": ["duration dur"],
    "channel": ["channel"],
    "speaker": ["speaker", "speakerid speakername spk spkid clientid"],
    "recording": ["recording recordingid"],
}
FIELDS = tuple(_NAMES)
_UNITS_PER_SECOND = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}
_START_IN_OTHER_UNIT = re.compile(r"(start|begin|offset)(time)?(in)?(samples?|frames?|min(ute)?s?|m?sec(ond)?s?|ms)")


class Column(NamedTuple):
    name: str
    units_per_second: int = 1


def match_columns(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, Column]:
    """The column of each field that `names` has. `chosen` holds the user's own choices."""
    columns = {}
    for field, groups in _NAMES.items():
        if field in chosen:
            found = [Column(name, _unit_of(name)) for name in names if _plain(name) == _plain(chosen[field])]
        else:
            free = [name for name in names if _plain(name) not in map(_plain, chosen.values())]
            found = next(filter(None, (_in_group(free, group, field) for group in groups)), [])
        if len(found) > 1:
            raise DataError(
                f"both {found[0].name!r} and {found[1].name!r} could hold the {field}. "
                f"Rename one, or choose with columns={{{field!r}: {found[0].name!r}}}"
            )
        if found:
            columns[field] = found[0]
    return columns


def require_columns(names: Sequence[str], columns: Mapping[str, Column], options: ReadOptions) -> None:
    """A manifest may be of audio or of text only, but not if the other could hide in a column that we do not know."""
    has_unknown = len(set(filter(None, names))) > len(columns)
    needed = {*options.columns} if "audio" in columns else {"tag", "text", *options.columns}
    is_text_enough = not options.needs_audio and {"tag", "text"} <= columns.keys()
    if (has_unknown or not columns) and not is_text_enough:
        needed = {"audio", *options.columns, *(["text"] if options.needs_text else [])}
    if lacking := sorted(needed - columns.keys()):
        raise DataError(
            f"found {abridged(repr(name[:40]) for name in names) or 'no name'}, but nothing for "
            f"{' and '.join(map(repr, lacking))}. Rename a column, or choose it with columns={{{lacking[0]!r}: ...}}"
        )
    starts = [name for name in names if _START_IN_OTHER_UNIT.fullmatch(_plain(name))]
    if starts and "audio" in columns and "start" not in columns:  # each segment would be read from the file's beginning
        raise DataError(
            f"{starts[0]!r} seems to be the start, in a unit that is not understood. Give times as 'start' in "
            "seconds or as 'start_ms', or remove the column if the audio is already cut"
        )


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def manifest_entry(place: Place, values: dict[str, Any], columns: Mapping[str, Column], finder: AudioFinder) -> Finding:
    """The entry of one row or record, whose `values` are by field. Without an id, it is named for its audio."""
    try:
        for field in TIMES:
            if field in values:
                values[field] = parse_seconds(values[field], f"the {field}", columns[field].units_per_second)
    except DataError as error:
        return malformed(place, error)
    if "audio" in columns:
        name = values["audio"].get("path") if isinstance(values["audio"], dict) else values["audio"]
        if not (isinstance(name, str) and name.strip()) or "\0" in name:
            return malformed(place, f"{columns['audio'].name!r} names no audio file")
        values["audio"] = finder.path(name)
        if "." not in name and not os.path.exists(values["audio"]):  # such as a last row that says "Total"
            return malformed(place, f"{name!r:.40} is not the name of an audio file, which has a suffix")
        file_name = finder.recording_name(values["audio"])
        values["recording"] = values.get("recording") or file_name
        if "tag" not in columns:
            return _with_own_tag(make_entry(place, tag=file_name, **values))
    return make_entry(place, **values)


def _with_own_tag(finding: Finding) -> Finding:
    """Tell the segments of one file apart by channel and by start, in milliseconds."""
    if not isinstance(finding, Entry) or not (finding.utterance.start or finding.utterance.channel):
        return finding
    utterance = finding.utterance
    channel = f"-ch{utterance.channel}" if utterance.channel else ""
    start = f"-{round(utterance.start * 1000):08d}" if utterance.start else ""
    return finding.replace(tag=utterance.tag + channel + start)


def _in_group(names: Sequence[str], group: str, field: str) -> list[Column]:
    units = _UNITS_PER_SECOND if field in TIMES else {"": 1}
    spellings = {known + unit: count for known in group.split() for unit, count in units.items()}
    return [Column(name, spellings[_plain(name)]) for name in names if _plain(name) in spellings]


def _unit_of(name: str) -> int:
    return _UNITS_PER_SECOND.get(re.split(r"[\W_]+", name.lower().strip(" )]"))[-1], 1)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", composed(name).lower())
