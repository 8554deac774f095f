"""Joining what is recognised in the pieces of a recording."""

import heapq
import itertools
import math
import statistics
from typing import NamedTuple

from runtime.longform.cutting import Content, Piece
from runtime.longform.transcript import Alternative, Recognition, Transcript, Word
from runtime.longform.voice_activity import FRAME_SECONDS, runs

_SURE = 0.6  # the mean confidence that words need where no voice was detected
_SAME_TIME_SECONDS = 0.4  # by so much may two pieces differ on when a word is said
_FRAMES_WITHIN_WORD = 8  # a word has no pause as long as this


class _Part(NamedTuple):
    nbest: list[Alternative]
    words: list[Word]  # in the recording's time
    end: float

    def with_only(self, words: list[Word]) -> "_Part":
        """The other hypotheses have no times, and so cannot be shortened to match."""
        return _Part([self.nbest[0]._replace(text=" ".join(word.text for word in words))], words, self.end)


class Joiner:
    """Takes the pieces in the order of time, and keeps none of their audio."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []
        self._duration = 0.0

    def add(self, piece: Piece, recognition: Recognition | None) -> None:
        self._duration = piece.end
        if recognition is None:
            return
        if not _is_credible(piece, recognition):
            nothing = Alternative("", 0.0, dict.fromkeys(recognition.nbest[0].scores, 0.0))
            self._parts.append(_Part([nothing], [], piece.start))
            return
        part = _Part(recognition.nbest, [_placed(word, piece) for word in recognition.words], piece.end)
        if self._parts and (previous := self._parts[-1]).end - piece.start > FRAME_SECONDS:
            kept, skipped = _seam(previous.words, part.words, piece.start, previous.end)
            self._parts[-1], part = previous.with_only(previous.words[:kept]), part.with_only(part.words[skipped:])
        self._parts.append(part)

    def transcript(self) -> Transcript:
        words: list[Word] = []
        for word in itertools.chain.from_iterable(part.words for part in self._parts):
            start = max(word.start, words[-1].end) if words else word.start
            words.append(word._replace(start=start, end=max(word.end, start)))
        return Transcript(self._duration, _best_combinations([part.nbest for part in self._parts]), words)


def _is_credible(piece: Piece, recognition: Recognition) -> bool:
    """Models make up words for music and silence."""
    if piece.content is Content.VOICE or not recognition.nbest[0].text:
        return True
    return piece.content is Content.SOUND and statistics.fmean(word.confidence for word in recognition.words) >= _SURE


def _placed(word: Word, piece: Piece) -> Word:
    """In the recording's time, and without a pause: times from attention give each pause to some word."""
    start, end = word.start, word.end
    first = int(start / FRAME_SECONDS)
    voiced = piece.voiced[first : math.ceil(end / FRAME_SECONDS)]
    if (~voiced).sum() >= _FRAMES_WITHIN_WORD and (spoken := runs(voiced, bridged=_FRAMES_WITHIN_WORD)):
        begin, stop = max(spoken, key=lambda run: run[1] - run[0])
        start, end = max(start, (first + begin) * FRAME_SECONDS), min(end, (first + stop) * FRAME_SECONDS)
    return word._replace(start=min(piece.start + start, piece.end), end=min(piece.start + end, piece.end))


def _seam(left: list[Word], right: list[Word], start: float, end: float) -> tuple[int, int]:
    """How many words of `left` to keep and of `right` to skip, where both have heard the time from `start` to `end`.

    The seam follows a word that both agree on, near the middle. Failing that, it is the middle.
    """
    middle, reach = (start + end) / 2, (end - start) / 4
    agreed = [
        (abs(_centre(ours) - middle) + 10 * distance, kept, skipped)
        for kept, ours in enumerate(left, 1)
        if abs(_centre(ours) - middle) < reach
        for skipped, theirs in enumerate(right, 1)
        if (distance := abs(_centre(ours) - _centre(theirs))) < min(_SAME_TIME_SECONDS, reach)
        and letters(ours.text) == letters(theirs.text)
    ]
    if agreed:
        return min(agreed)[1:]
    return sum(_centre(word) < middle for word in left), sum(_centre(word) < middle for word in right)


def letters(text: str) -> str:
    """What is compared of words: their letters and digits, without case."""
    return "".join(filter(str.isalnum, text.casefold()))


def _centre(word: Word) -> float:
    return (word.start + word.end) / 2


class _Path(NamedTuple):
    """A choice of one hypothesis for each piece so far."""

    score: float
    last: Alternative | None = None
    before: "_Path | None" = None


def _best_combinations(lists: list[list[Alternative]]) -> list[Alternative]:
    """As many as the longest list has."""
    size, paths = max(map(len, lists), default=1), [_Path(0.0)]
    for nbest in lists:
        longer = (_Path(path.score + each.score, each, path) for path in paths for each in nbest)
        paths = heapq.nlargest(size, longer, key=lambda path: path.score)
    by_text: dict[str, Alternative] = {}
    for combined in map(_as_alternative, paths):
        by_text.setdefault(combined.text, combined)
    return list(by_text.values())


def _as_alternative(path: _Path) -> Alternative:
    total, texts, scores = path.score, [], dict[str, float]()
    while path.last is not None and path.before is not None:
        texts.append(path.last.text)
        for name, score in path.last.scores.items():
            scores[name] = scores.get(name, 0.0) + score
        path = path.before
    return Alternative(" ".join(filter(None, reversed(texts))), total, scores)
