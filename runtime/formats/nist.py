"""The files of NIST's sclite: STM (timed references), CTM (timed words) and trn (transcripts with ids)."""

import functools
import itertools
import logging
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.corpus import Utterance
from runtime.formats.text import FilePath, read_lines, write_lines

UNKNOWN_SPEAKER = "unknown"

_EDGE_SECONDS = 0.02  # keeps a word's middle inside a segment whose borders an STM file has rounded to 0.01 s
_ALTERNATIVE_MARKS = ("<ALT_BEGIN>", "<ALT>", "<ALT_END>")
_CTM_LAYOUT = "recording channel start duration word [confidence]"
_SPACE = re.compile(r"\s")
_OTHER_SPACE = re.compile(r"[^\S \t]")
_Record = TypeVar("_Record")
_TRN_LINE = re.compile(r"(?P<text>.*)\((?P<tag>[^()]+)\)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Segment:
    """A line of an STM file. Times are seconds from the start of the recording."""

    recording: str
    channel: str
    speaker: str
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class TimedWord:
    """A line of a CTM file."""

    recording: str
    channel: str
    start: float
    duration: float
    word: str
    confidence: float | None = None


@dataclass(frozen=True)
class TimedAlternatives:
    """The lines of a CTM file from <ALT_BEGIN> to <ALT_END>."""

    choices: list[list[TimedWord]]


def segment_of(utterance: Utterance) -> Segment:
    """Where an utterance lies, in sclite's terms. One of unknown length counts as lasting a second."""
    duration = utterance.duration if 0 < utterance.duration < math.inf else 1.0
    return Segment(
        recording=_one_field(utterance.recording or utterance.tag),
        channel=str((utterance.channel or 0) + 1),
        speaker=utterance.speaker or UNKNOWN_SPEAKER,
        start=utterance.start,
        end=utterance.start + duration,
        text=utterance.text,
    )


def untimed_segment(tag: str, text: str, speaker: str | None = None) -> Segment:
    """What `segment_of` gives for an utterance of which no more is known."""
    return Segment(_one_field(tag), "1", speaker or UNKNOWN_SPEAKER, 0.0, 1.0, text)


def timed_word(
    utterance: Utterance, word: str, start: float, duration: float, confidence: float | None = None
) -> TimedWord:
    """A word that begins `start` seconds into the utterance."""
    segment = segment_of(utterance)
    return TimedWord(segment.recording, segment.channel, segment.start + start, duration, word, confidence)


def framed_word(
    utterance: Utterance, word: str, start: float, end: float, confidence: float | None = None
) -> TimedWord:
    """A word between two frames of a model, whose last may reach beyond the audio.

    It is kept within the utterance, since sclite gives a word to the segment that its middle lies in.
    """
    start = max(min(start, utterance.duration - _EDGE_SECONDS), 0.0)
    end = min(max(end, _EDGE_SECONDS), utterance.duration)
    return timed_word(utterance, word, start, end - start, confidence)


def write_stm(path: FilePath, segments: Iterable[Segment]) -> None:
    """The label field is always written, since a first word such as <unk> would be taken for it."""
    lines = [
        f"{_track(segment)} {_one_field(segment.speaker)} {segment.start:.3f} {segment.end:.3f} <o> {segment.text}\n"
        for segment in sorted(segments, key=_place)
    ]
    write_text(path, ';; LABEL "o" "Overall" "All segments"\n' + "".join(lines))


def write_ctm(path: FilePath, words: Iterable[TimedWord]) -> None:
    write_text(path, ctm_text(words))


def ctm_text(words: Iterable[TimedWord]) -> str:
    lines = []
    for word in sorted(words, key=_place):
        confidence = "" if word.confidence is None else f" {word.confidence:.4f}"
        lines.append(f"{_track(word)} {word.start:.3f} {word.duration:.3f} {_one_field(word.word)}{confidence}\n")
    return "".join(lines)


def write_spread_ctm(path: FilePath, segments: Iterable[Segment]) -> None:
    """Words whose times are unknown, spread evenly over the first nine tenths of their segment."""

    @functools.lru_cache(maxsize=1000)  # segments without times are all alike
    def spread(start: float, end: float, count: int) -> tuple[list[float], list[str]]:
        duration = 0.9 * (end - start) / max(count, 1)
        starts, length = [start + index * duration for index in range(count)], f"{duration:.3f}"
        return starts, [f" {each:.3f} {length} " for each in starts]

    def blocks() -> Iterator[str]:
        for track, own in itertools.groupby(sorted(segments, key=_place), key=_track):
            starts: list[float] = []
            lines: list[str] = []
            for segment in own:
                words = segment.text.split()
                own_starts, times = spread(segment.start, segment.end, len(words))
                starts += own_starts
                lines += map(operator.add, times, words)
            if starts != sorted(starts):  # segments overlap
                lines = [lines[index] for index in sorted(range(len(lines)), key=starts.__getitem__)]
            if lines:
                yield track + f"\n{track}".join(lines)

    write_lines(path, blocks())


def write_trn(path: FilePath, texts: Mapping[str, str]) -> None:
    """Spaces and parentheses in tags, which the format cannot hold, become underscores."""
    write_text(path, "".join(f"{text} ({re.sub('[()]', '_', _one_field(tag))})\n" for tag, text in texts.items()))


def read_stm(path: FilePath, encoding: str | None = None) -> list[Segment]:
    return list(_read(path, encoding, _parse_segment, "recording channel speaker start end [<labels>] words"))


def read_ctm(path: FilePath, encoding: str | None = None) -> list[TimedWord]:
    return list(stream_ctm(path, encoding))


def stream_ctm(path: FilePath, encoding: str | None = None) -> Iterator[TimedWord]:
    return _read(path, encoding, _parse_word, _CTM_LAYOUT)


def stream_ctm_with_alternatives(
    path: FilePath, encoding: str | None = None
) -> Iterator[TimedWord | TimedAlternatives]:
    choices: list[list[TimedWord]] = []  # of the alternatives that are open

    def parse(fields: list[str]) -> TimedWord | TimedAlternatives | None:
        mark = fields[4].upper() if len(fields) > 4 else ""
        if mark not in _ALTERNATIVE_MARKS:
            if not choices:
                return _parse_word(fields)
            choices[-1].append(_parse_word(fields))
        elif (mark == "<ALT_BEGIN>") == bool(choices):
            raise ValueError(f"{mark} is misplaced. Alternatives go <ALT_BEGIN>, <ALT>, <ALT_END>, and do not nest")
        elif mark == "<ALT_END>":
            alternatives = TimedAlternatives(choices.copy())
            choices.clear()
            return alternatives
        else:
            choices.append([])
        return None

    yield from filter(None, _read(path, encoding, parse, _CTM_LAYOUT))
    if choices:
        raise DataError(f"{path} ends between <ALT_BEGIN> and <ALT_END>. Is it cut short?")


def read_trn(path: FilePath, encoding: str | None = None) -> list[tuple[str, str]]:
    """Tags and texts."""
    return list(_read(path, encoding, _parse_transcript, "words (id)"))


def is_comment_or_blank(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith(";;")


def _place(record: Segment | TimedWord) -> tuple[str, float]:
    """sclite needs both of its files in the same order."""
    return _track(record), record.start


def _track(record: Segment | TimedWord) -> str:
    return f"{_one_field(record.recording)} {_one_field(record.channel)}"


def _one_field(name: str) -> str:
    return name if name.isprintable() and " " not in name else _SPACE.sub("_", name)


def _read(
    path: FilePath, encoding: str | None, parse: Callable[[list[str]], _Record], layout: str
) -> Iterator[_Record]:
    has_warned = False
    for number, line in enumerate(read_lines(path, encoding), start=1):
        if is_comment_or_blank(line):
            continue
        if not (has_warned or line.isascii()) and _OTHER_SPACE.search(line):
            has_warned = True
            log.warning("%s, line %d: a no-break or wide space parts words here, but not in sclite.", path, number)
        try:
            yield parse(line.split())
        except ValueError as error:
            raise DataError(f"{path}, line {number}: {error}. A line reads: {layout}") from None


def _parse_segment(fields: list[str]) -> Segment:
    if len(fields) < 5:
        raise ValueError("there are too few fields")
    recording, channel, speaker = fields[:3]
    start, end, words = _seconds(fields[3]), _seconds(fields[4]), fields[5:]
    if end < start:
        raise ValueError("the segment ends before it starts")
    if words and words[0].startswith("<") and words[0].endswith(">"):
        words = words[1:]
    return Segment(recording, channel, speaker, start, end, " ".join(words))


def _parse_word(fields: list[str]) -> TimedWord:
    if len(fields) < 5:
        raise ValueError("there are too few fields")
    recording, channel, start, duration, word = fields[:5]
    if word in _ALTERNATIVE_MARKS:
        raise ValueError("only scoring reads alternatives")
    confidence = _number(fields[5]) if len(fields) > 5 and fields[5] != "NA" else None
    length = -_seconds(duration[1:]) if duration.startswith("-") else _seconds(duration)  # as rounded times can give
    return TimedWord(recording, channel, _seconds(start), length, word, confidence)


def _parse_transcript(fields: list[str]) -> tuple[str, str]:
    if not (match := _TRN_LINE.fullmatch(" ".join(fields))):
        raise ValueError("the id in parentheses is missing")
    return match["tag"].strip(), match["text"].strip()


def _seconds(field: str) -> float:
    if not 0 <= (seconds := _number(field)) < math.inf:
        raise ValueError(f"{field[:40]!r} is not a time in seconds")
    return seconds


def _number(field: str) -> float:
    try:
        return float(field.replace(",", "."))  # these files have no thousands separators, so a comma is decimal
    except ValueError:
        raise ValueError(f"{field[:40]!r} is not a number") from None
