"""What the readers yield. A faulty entry becomes a Problem and reading goes on, so that one run reports them all."""

import dataclasses
import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from runtime.formats.text import clean_transcript, composed

MAX_SECONDS = 10_000_000  # four months; beyond it, times must be samples or milliseconds
EXAMPLES_PER_KIND = 5
MAX_GUESSES = 20

_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # control characters, and halves of UTF-16 pairs

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """Where something stands, for messages."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


class StrayTimes(NamedTuple):
    """Times that are not understood. They do no harm if the audio has already been cut to them."""

    finding: str
    length: float  # in their own unit


class Entry(NamedTuple):
    """An utterance as its source lists it. Nobody has looked at its audio yet."""

    place: Place
    utterance: Utterance
    command: str | None = None  # a shell command that prints the audio, in place of a file
    whole_file: bool = False  # the listed duration is a mere hint
    sample_rate: int | None = None  # known once the audio has been checked
    stray_times: StrayTimes | None = None
    content: bytes | None = None  # the audio itself, until it has been unpacked

    def replace(self, **changes: Any) -> "Entry":
        """A copy with some fields of the utterance changed."""
        return self._replace(utterance=dataclasses.replace(self.utterance, **changes))


class Problem(NamedTuple):
    place: Place
    kind: str  # such as "missing audio"; reports count by it
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.kind}: {self.cause}"


Finding = Entry | Problem


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions:
    audio_root: str | None = None  # what relative names of audio files start from; None: near the manifest
    columns: Mapping[str, str | None] = dataclasses.field(default_factory=dict)  # by our field; None: there is none
    format: str | None = None  # a CorpusFormat; None: recognised from the content
    files: str | None = None  # a pattern for the shards in a folder
    encoding: str | None = None  # of all text files; None: detected for each
    needs_text: bool = True  # whether a manifest with unknown columns must have one for the text
    needs_audio: bool = True  # likewise for the audio
    run_commands: bool = False  # whether shell commands in place of audio files may be run
    guesses: list[str] | None = None  # if there is a list, what the readers guess is added to it and logged

    def note(self, guess: str) -> None:
        if self.guesses is not None and guess not in self.guesses and len(self.guesses) < MAX_GUESSES:
            self.guesses.append(guess)
            log.info("%s.", guess)


def malformed(place: Place, cause: object) -> Problem:
    return Problem(place, "malformed entry", str(cause))


def summarise_problems(problems: Sequence[Problem]) -> Iterator[str]:
    """Lines that show the first few problems of each kind, and count the rest."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem)
    for kind, alike in by_kind.items():
        yield from map(str, alike[:EXAMPLES_PER_KIND])
        if len(alike) > EXAMPLES_PER_KIND:
            yield f"... and {len(alike) - EXAMPLES_PER_KIND:,} more of the kind {kind!r}"


def make_entry(
    place: Place,
    *,
    tag: object,
    text: object = None,
    audio: str | None = None,
    start: object = None,
    end: object = None,
    duration: object = None,
    channel: object = None,
    speaker: object = None,
    recording: object = None,
    language: object = "",
    attributes: Mapping[str, object] | None = None,
    command: str | None = None,
) -> Finding:
    """An entry from values as a file has them: strings or numbers, and None or "" where there is none."""
    try:
        first, length = _stretch(start, end, duration)
        name = parse_name(tag, "the id")
        if name is None:
            raise DataError("the id is empty")
        if not isinstance(language, str) or _NOT_TEXT.search(language):  # such as a list, or an index
            attributes, language = {"language": language, **(attributes or {})}, ""
        utterance = Utterance(
            tag=name,
            text=parse_name(text, "the text") or "",
            audio=audio,
            start=first,
            duration=length,
            channel=parse_channel(channel),
            speaker=parse_name(speaker, "the speaker"),
            recording=parse_name(recording, "the recording"),
            language=clean_transcript(language) or None,
            attributes=_storable(attributes or {}),
        )
    except DataError as error:
        return malformed(place, error)
    return Entry(place, utterance, command)


def _storable(attributes: Mapping[str, object]) -> dict[str, Any]:
    """Those that have a value, and that a corpus can hold. Dates and decimals become strings."""
    kept = {}
    for name, value in attributes.items():
        if value is None or value == "":
            continue
        if name.isascii() and (isinstance(value, int) or (isinstance(value, str) and value.isascii())):
            kept[name] = value
            continue
        try:
            text = json.dumps({name: value}, ensure_ascii=False, default=str)
            kept |= json.loads(composed(text).encode(), parse_constant=lambda _: None)
        except (ValueError, TypeError, RecursionError):
            continue
    return kept


def parse_name(value: object, what: str) -> str | None:
    """Text with composed accents and single spaces; None if there is none."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise DataError(f"{what} must be a string, not {value!r:.40}")
    text = clean_transcript(str(value))
    if character := _NOT_TEXT.search(text):
        raise DataError(f"{what} holds {character[0]!r}, which is no printable character, in {text!r:.60}")
    return text or None


def parse_seconds(value: Any, what: str, units_per_second: int = 1) -> float | None:
    """Seconds from a number, or from a clock time such as "1:02.5". None for no value, and inf for "to the end"."""
    if value is None or value == "":
        return None
    try:
        if isinstance(value, str) and 1 <= value.count(":") <= 2:
            parts = [float(part) for part in reversed(value.split(":"))]
            seconds = sum(part * 60**power for power, part in enumerate(parts)) if "-" not in value else math.nan
        else:
            seconds = math.nan if isinstance(value, bool) else float(value) / units_per_second
    except (ValueError, TypeError, OverflowError):
        seconds = math.nan
    if not (0 <= seconds <= MAX_SECONDS or seconds == math.inf):
        raise DataError(f"{what} must be a time in seconds, not {value!r:.40}")
    return seconds


def parse_channel(value: object) -> int | None:
    if value is None or value == "":
        return None
    text = str(value).strip().upper().removesuffix(".0")  # as pandas writes a column with gaps
    if text in ("A", "B"):
        return "AB".index(text)
    if not (text.isdecimal() and len(text) <= 4):
        raise DataError(f"the channel must be a number from 0, or A or B, not {value!r:.40}")
    return int(text)


def _stretch(start: object, end: object, duration: object) -> tuple[float, float]:
    """Start and duration. An end, which places the segment in its recording, counts before a duration."""
    first = parse_seconds(start, "the start") or 0.0
    last = parse_seconds(end, "the end")
    length = parse_seconds(duration, "the duration") if last is None else round(last - first, 9)
    if math.isinf(first) or (length is not None and length < 0):
        raise DataError(f"the segment starts at {first:g} s, after its end")
    return first, math.inf if length is None else length
