"""The fields of manifests, under the many names that tools and people give their columns and keys."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runtime.corpus.readers.entries import ReadOptions
from runtime.errors import DataError, abridged
from runtime.formats.text import composed

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au", ".m4a")
# In a folder these may be the videos or originals that the audio files were made from.
RECORDER_SUFFIXES = (
    *(".webm", ".weba", ".mp4", ".mov", ".mka", ".mkv", ".aac", ".amr", ".3gp", ".wma", ".caf", ".w64", ".wv"),
    *(".gsm", ".vox", ".g722", ".ulaw", ".alaw", ".sln", ".sln16"),
)
TIMES = ("start", "end", "duration")
IN_SAMPLES = 0  # as a column's units per second, which are then those of its audio

# Names are compared in lower case, without spaces and punctuation. Those of a later group count only where no name of
# an earlier group occurs. Two names of one group are ambiguous.
_NAMES = {
    "audio": [
        "audio audiofilepath",
        "audiofile audiopath audiofilename wav wavfile wavpath wavfilename",
        "path filepath",
        "file filename",
    ],
    "text": ["text", "transcript transcription sentence orth words wrd tgttext", "txt"],
    "tag": ["tag seqname seqtag utteranceid uttid utt segmentid", "id", "key"],
    "start": ["start starttime begin offset"],
    "end": ["end endtime stop"],
    "duration": ["duration dur"],
    "channel": ["channel"],
    "speaker": ["speaker", "speakerid speakername spk spkid clientid"],
    "recording": ["recording recordingid"],
    "language": ["language", "lang", "locale", "sourcelang", "langid"],
}
FIELDS = tuple(_NAMES)
_UNITS_PER_SECOND = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}
_START_IN_OTHER_UNIT = re.compile(r"(start|begin|offset)(time)?(in)?(samples?|frames?|min(ute)?s?|m?sec(ond)?s?|ms)")


class Column(NamedTuple):
    name: str
    units_per_second: int = 1


def match_columns(names: Sequence[str], chosen: Mapping[str, str | None]) -> dict[str, Column]:
    """The column of each field that `names` has. `chosen` holds the user's own choices."""
    columns = {}
    taken = {field: _plain(name) for field, name in chosen.items() if name is not None}
    free = [name for name in names if _plain(name) not in taken.values()]
    for field, groups in _NAMES.items():
        if field in chosen:
            found = [Column(name, _unit_of(name)) for name in names if _plain(name) == taken.get(field)]
        else:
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
    chosen = {field for field, name in options.columns.items() if name is not None}
    needed = chosen if "audio" in columns else {"tag", "text", *chosen}
    is_text_enough = not options.needs_audio and {"tag", "text"} <= columns.keys()
    if (has_unknown or not columns) and not is_text_enough:
        needed = {"audio", *chosen, *(["text"] if options.needs_text else [])}
    if lacking := sorted(needed - columns.keys()):
        raise DataError(
            f"found {abridged(repr(name[:40]) for name in names) or 'no name'}, but nothing for "
            f"{' and '.join(map(repr, lacking))}. Rename a column, or choose it with columns={{{lacking[0]!r}: ...}}"
        )
    starts = [name for name in names if _START_IN_OTHER_UNIT.fullmatch(_plain(name))]
    if starts and "audio" in columns and "start" not in {*columns, *options.columns}:
        raise DataError(
            f"{starts[0]!r} seems to be the start. If it is in seconds, milliseconds or samples, choose it with "
            f"columns={{'start': {starts[0]!r}}}. If the audio is already cut, say columns={{'start': None}}"
        )


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES + RECORDER_SUFFIXES)


def _in_group(names: Sequence[str], group: str, field: str) -> list[Column]:
    units = _UNITS_PER_SECOND if field in TIMES else {"": 1}
    spellings = {known + unit: count for known in group.split() for unit, count in units.items()}
    return [Column(name, spellings[_plain(name)]) for name in names if _plain(name) in spellings]


def _unit_of(name: str) -> int:
    """Of a column that the user has chosen."""
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]
    if "sample" in words or "samples" in words:
        return IN_SAMPLES
    return (_UNITS_PER_SECOND | {"msec": 1000, "millis": 1000}).get(words[-1] if words else "", 1)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", composed(name).lower())
