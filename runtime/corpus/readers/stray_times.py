"""Times in columns that we do not understand. Passed over, they would pair a segment's words with a whole recording."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from runtime.corpus.readers.entries import StrayTimes
from runtime.errors import DataError

Role = Literal["start", "end", "length", "both"]

_BEFORE = "(?:t|time|seg|segment|utt|utterance|clip|chunk|audio|speech|sample|frame)"
_AFTER = "(?:time|timestamp|ts|point|pos|position|idx|index|in|at|s|ms|m?sec(?:ond)?s?|millis|samples?|frames?|min)"
_ROLES: dict[Role, str] = {
    "start": "start|begin|beginning|beg|onset|offset|tmin|xmin|t0|stime|btime",
    "end": "end|ending|stop|finish|until|tmax|xmax|t1|etime",
    "length": "length|len|dur|duration",
    "both": "times?|timestamps?|segment|span|interval|range",
}
_TIME_NAMES = {role: re.compile(f"{_BEFORE}*(?:{words}){_AFTER}*") for role, words in _ROLES.items()}
_ONLY_IN_PAIRS: dict[str, Role] = {"from": "start", "st": "start", "to": "end", "et": "end", "ed": "end"}
_WORD = re.compile(r"[A-Z]?[a-z]+[0-9]?|[A-Z]+(?![a-z])[0-9]?")
_TIME = r"(?:[0-9]{1,3}:){0,2}[0-9]{1,15}(?:[.,][0-9]+)?"
_ONE_TIME = re.compile(rf"({_TIME}) ?(?:m?s)?")
_TWO_TIMES = re.compile(rf"[\[(]?({_TIME})(?: *(?:-|–|-->|;|, ) *| +)({_TIME})[\])]?")


def remedy(start: str = "...", end: str = "...") -> str:
    return (
        f"To cut segments, choose their times, as in columns={{'start': {start!r}, 'end': {end!r}}}. "
        "If the audio is already cut, say columns={'start': None}"
    )


def find_stray_times(unused: Mapping[str, Any], known: Mapping[str, float], start_name: str) -> StrayTimes | None:
    """What the audio's length must be for the `unused` columns of a record to be harmless. Refuses if none would do.

    `known` has the record's "start", "end" and "duration", as far as they are understood.
    """
    found: dict[Role, tuple[str, float]] = {}
    is_sure: dict[Role, bool] = {}
    for name, role, sure, time in _times(unused):
        if role not in found or (sure and not is_sure[role]):
            found[role], is_sure[role] = (name, time), sure
    if "start" in found and "end" in found and "start" not in known and found["start"][1] < found["end"][1]:
        (start, first), (end, last) = found["start"], found["end"]
        return StrayTimes(f"{start!r} and {end!r} seem to be times. {remedy(start, end)}", last - first)
    found = {role: column for role, column in found.items() if is_sure[role]}
    if "start" in known:
        if "start" in found and "onset" in found["start"][0].lower() and "offset" in start_name.lower():
            raise DataError(f"beside an onset, {start_name!r} may be the end. {remedy(found['start'][0], start_name)}")
        if len(known) == 1 and (rest := found.get("end") or found.get("length")):
            field = "end" if "end" in found else "duration"
            raise DataError(
                f"{rest[0]!r} seems to be the {field}. Choose it with columns={{{field!r}: {rest[0]!r}}}, "
                "or say columns={'end': None} if segments last to the end of their file"
            )
    elif "start" in found and found["start"][1]:
        name, first = found["start"]
        finding = f"{name!r} seems to be the start. {remedy(name)}"
        if "duration" not in known:
            raise DataError(finding)
        return StrayTimes(finding, known["duration"])
    elif "end" in found and not known:
        return StrayTimes(f"{found['end'][0]!r} seems to be the end. {remedy(end=found['end'][0])}", found["end"][1])
    return None


def refuse_times_of_any_name(unused: Mapping[str, Any], unused_before: Mapping[str, Any]) -> None:
    """For two records that give different words for one whole file: numbers that differ too are probably times."""
    times = {name: _time(value) for name, value in unused.items() if value != unused_before.get(name)}
    names = [name for name, time in times.items() if time is not None]
    if len(names) > 1 or any(not str(unused[name]).isdecimal() for name in names):
        raise DataError(
            f"this entry has the audio of the one before and other words, so {' and '.join(map(repr, names[:2]))} "
            f"may be times. {remedy(*names[:2])}"
        )


def _times(record: Mapping[str, Any]) -> Iterator[tuple[str, Role, bool, float]]:
    """The name, the role, whether the name can mean nothing else, and the value of each thing like a time."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _times({f"{name}.{key}": each for key, each in value.items() if not isinstance(each, dict)})
            continue
        role, is_sure = _role(name)
        if role == "both":
            pair = match.groups() if isinstance(value, str) and (match := _TWO_TIMES.fullmatch(value)) else value
            if isinstance(pair, list | tuple) and len(pair) == 2:
                yield from _times({f"{name}.start": pair[0], f"{name}.end": pair[1]})
        elif role and (time := _time(value)) is not None:
            yield name, role, is_sure, time


@functools.lru_cache(maxsize=1000)
def _role(name: str) -> tuple[Role | None, bool]:
    words = [word.lower() for word in _WORD.findall(name[:100])]
    for role, pattern in _TIME_NAMES.items():
        if pattern.fullmatch("".join(words)):
            return role, True
    for word in words:
        for role in ("start", "end"):
            if _TIME_NAMES[role].fullmatch(word) or _ONLY_IN_PAIRS.get(word) == role:
                return role, False
    return None, False


def _time(value: object) -> float | None:
    """In whatever unit it has."""
    if not isinstance(value, str | int | float) or not (match := _ONE_TIME.fullmatch(str(value))):
        return None
    return sum(float(part) * 60**power for power, part in enumerate(reversed(match[1].replace(",", ".").split(":"))))
