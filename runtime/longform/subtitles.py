"""Subtitles: words in groups that can be read, as SubRip and WebVTT."""

import html
import itertools
import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells

from runtime.longform.transcript import Segment, Word

LINE_WIDTH = 42  # a subtitle has two lines at most; Chinese and Japanese characters count double
MAX_SECONDS = 7.0

_MIN_SECONDS, _CHARACTERS_PER_SECOND = 1.0, 17  # a subtitle stays for as long as reading takes, if there is room
_PAUSE_SECONDS = 1.0  # always ends a subtitle
_SENTENCE_END = re.compile(r"[.?!…。？！؟।][\"'”’»)\]]*$")
_CLAUSE_END = re.compile(r"[,;:—，、；،][\"'”’»)\]]*$")
_TITLE = re.compile(r"(?:Mrs?|Ms|Dr|Prof|St|[A-Z])\.")
_SUBRIP_MARKUP = re.compile(r"[<{\\]|--(?=>)")
_WORD_JOINER = "\u2060"  # invisible


def subtitle_segments(words: Sequence[Word], duration: float) -> list[Segment]:
    """In order, and without overlap."""
    groups = list(_groups([part for word in words for part in _within_a_line(word)]))
    segments: list[Segment] = []
    for group, following in itertools.zip_longest(groups, groups[1:]):
        text = " ".join(word.text for word in group)
        start = max(group[0].start, segments[-1].end if segments else 0.0)
        read_by = start + max(_MIN_SECONDS, cell_len(text) / _CHARACTERS_PER_SECOND)
        end = min(max(group[-1].end, read_by), start + MAX_SECONDS, following[0].start if following else duration)
        segments.append(Segment(start, max(end, start + 0.01), text, group))
    return segments


def subrip(segments: Sequence[Segment]) -> str:
    """The format has no escapes, so whatever a player would take for markup is broken up by an invisible character."""
    cues = []
    for number, segment in enumerate(segments, 1):
        text = _SUBRIP_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", "\n".join(_lines(segment.words)))
        cues.append(f"{number}\n{_clock(segment.start, ',')} --> {_clock(segment.end, ',')}\n{text}\n\n")
    return "".join(cues)


def webvtt(segments: Sequence[Segment]) -> str:
    cues = []
    for segment in segments:
        text = html.escape("\n".join(_lines(segment.words)), quote=False)
        cues.append(f"{_clock(segment.start, '.')} --> {_clock(segment.end, '.')}\n{text}\n\n")
    return "WEBVTT\n\n" + "".join(cues)


def punctuation_strength(word: str) -> float:
    """How well a text can be broken after this word, from 0 to 1."""
    if _SENTENCE_END.search(word) and not _TITLE.fullmatch(word):
        return 1.0
    return 0.5 if _CLAUSE_END.search(word) else 0.0


def _within_a_line(word: Word) -> Iterator[Word]:
    """In a script without spaces, a word is a whole passage. Its parts share its time."""
    parts = chop_cells(word.text, LINE_WIDTH) if cell_len(word.text) > LINE_WIDTH else [word.text]
    start, seconds_per_character = word.start, (word.end - word.start) / max(len(word.text), 1)
    for part in parts:
        end = start + len(part) * seconds_per_character
        yield Word(part, start, end, word.confidence)
        start = end


def _groups(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    while first < len(words):
        end = first + 1
        while not _must_break(words, end) and _fits(words[first : end + 1]):
            end += 1
        if not _must_break(words, end):
            end = max(range(first + 1, end + 1), key=lambda at: _merit(words, first, at))
        yield words[first:end]
        first = end


def _must_break(words: list[Word], at: int) -> bool:
    return at >= len(words) or words[at].start - words[at - 1].end >= _PAUSE_SECONDS


def _fits(words: list[Word]) -> bool:
    return words[-1].end - words[0].start <= MAX_SECONDS and all(cell_len(line) <= LINE_WIDTH for line in _lines(words))


def _merit(words: list[Word], first: int, at: int) -> float:
    """Of a break before `at`: punctuation, a pause and a full subtitle speak for it, a scrap on either side against."""
    width = sum(cell_len(word.text) + 1 for word in words[first:at])
    is_scrap = words[at].start - words[first].start < _MIN_SECONDS or _must_break(words, at + 1)
    pause = words[at].start - words[at - 1].end
    return punctuation_strength(words[at - 1].text) + 2 * pause + width / (2 * LINE_WIDTH) - 3 * is_scrap


def _lines(words: Sequence[Word]) -> list[str]:
    """One line, or two of like length, if possible broken at punctuation."""
    texts = [word.text for word in words]
    if len(texts) == 1 or cell_len(" ".join(texts)) <= LINE_WIDTH:
        return [" ".join(texts)]

    def cost(lines: list[str]) -> tuple[bool, float]:
        width = max(map(cell_len, lines))
        return width > LINE_WIDTH, width - 16 * punctuation_strength(lines[0].rpartition(" ")[2])

    return min(([" ".join(texts[:at]), " ".join(texts[at:])] for at in range(1, len(texts))), key=cost)


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
