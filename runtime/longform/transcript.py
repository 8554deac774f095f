"""What is recognised in a piece of audio, and in a whole recording. Times are seconds from its start."""

import math
from typing import Any, NamedTuple


class Word(NamedTuple):
    """A word with its times in seconds."""

    text: str
    start: float
    end: float
    confidence: float  # the product of its labels' probabilities


class Alternative(NamedTuple):
    """An entry of an N-best list."""

    text: str
    score: float  # the scaled sum of the scores
    scores: dict[str, float]  # by name, unscaled


class Recognition(NamedTuple):
    nbest: list[Alternative]  # at least one, best first
    words: list[Word]  # of the best


class Segment(NamedTuple):
    """As many words as one subtitle shows."""

    start: float
    end: float
    text: str
    words: list[Word]


class Transcript(NamedTuple):
    """What was recognised in one recording. Times are in seconds."""

    duration: float
    nbest: list[Alternative]
    """At least one, best first. Each has `text`, `score`, and the unscaled `scores` by name, summed over windows."""
    words: list[Word]
    """Of the best hypothesis. Each has `text`, `start`, `end` and `confidence`."""

    @property
    def text(self) -> str:
        """The best hypothesis."""
        return self.nbest[0].text

    def segments(self) -> list[Segment]:
        """The words grouped as subtitles, each with `start`, `end`, `text` and `words`."""
        from runtime.longform.subtitles import subtitle_segments  # which imports this module

        return subtitle_segments(self.words, self.duration)

    def as_dict(self) -> dict[str, Any]:
        """For JSON, which has no infinity."""
        nbest = [
            {"text": text, "score": _finite(score), "scores": {name: _finite(each) for name, each in scores.items()}}
            for text, score, scores in self.nbest
        ]
        words = [
            {"text": text, "start": round(start, 3), "end": round(end, 3), "confidence": round(confidence, 4)}
            for text, start, end, confidence in self.words
        ]
        return {"text": self.text, "duration": self.duration, "nbest": nbest, "words": words}


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
