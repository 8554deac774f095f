"""A corpus whose transcripts are a recognition's hypotheses.

These and their timed words come in another order than the corpus, so they wait in a temporary database on disk.
"""

import contextlib
import dataclasses
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from rapidfuzz.distance import LCSseq

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.errors import DataError
from runtime.formats import nist
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.search_output import stream_best
from runtime.formats.text import composed

_ROUNDING_SECONDS = 0.011


def pseudo_label(
    *,
    corpus: Path,
    hypotheses: Path,
    ctm: Path | None,
    min_confidence: float,
    out_corpus: Path,
    out_dropped: Path,
    out_summary: Path,
) -> None:
    def verdicts(texts: _Hypotheses, timed_words: _TimedWords | None) -> Iterator[Verdict]:
        for original in Corpus(corpus):
            if (text := texts.get(original.tag)) is None:
                yield Dropped(original, "no hypothesis")
                continue
            words = text.split()
            utterance = dataclasses.replace(original, text=" ".join(words))
            if not words:
                yield Dropped(utterance, "no words")
            elif timed_words is None:
                yield utterance
            elif (confidence := timed_words.confidence(utterance, words)) < min_confidence:
                yield Dropped(utterance, "min_confidence")
            else:
                yield dataclasses.replace(utterance, attributes={**utterance.attributes, "confidence": confidence})

    with contextlib.closing(sqlite3.connect("")) as database:
        texts, timed_words = _Hypotheses(database, hypotheses), None if ctm is None else _TimedWords(database, ctm)
        write_outcome(verdicts(texts, timed_words), out_corpus, out_dropped, out_summary)


class _Hypotheses:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database = database
        database.execute("CREATE TABLE hypotheses (tag PRIMARY KEY, text)")
        for tag, text in stream_best(path):
            try:
                database.execute("INSERT INTO hypotheses VALUES (?, ?)", (_key(tag), text))
            except sqlite3.IntegrityError:
                raise DataError(f"{path}: {tag!r} occurs twice. Remove one of the two entries.") from None

    def get(self, tag: str) -> str | None:
        row = self._database.execute("SELECT text FROM hypotheses WHERE tag = ?", (_key(tag),)).fetchone()
        return None if row is None else row[0]


class _TimedWords:
    """A CTM file, sorted by recording, channel and time."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        def rows() -> Iterator[tuple[bytes, float, int, str, float]]:
            for number, word in enumerate(nist.stream_ctm(path)):
                if word.confidence is None:
                    raise DataError(
                        f"{path} gives no confidence for {word.word!r} in {word.recording}. Leave out the ctm."
                    )
                yield _track(word), word.start + word.duration / 2, number, word.word, word.confidence

        self._database = database
        database.execute(
            "CREATE TABLE words (track, middle, number, word, confidence, PRIMARY KEY (track, middle, number)) "
            "WITHOUT ROWID"
        )
        database.executemany("INSERT INTO words VALUES (?, ?, ?, ?, ?)", rows())

    def confidence(self, utterance: Utterance, words: list[str]) -> float:
        """The mean over `words`, where one that the file lacks counts as 0.

        Segments may overlap, so the words within the utterance's time are aligned with its own.
        """
        segment = nist.segment_of(utterance)
        rows = self._database.execute(
            "SELECT word, confidence FROM words WHERE track = ? AND middle BETWEEN ? AND ? ORDER BY middle, number",
            (_track(segment), segment.start - _ROUNDING_SECONDS, segment.end + _ROUNDING_SECONDS),
        ).fetchall()
        matches = LCSseq.editops([word for word, _ in rows], words).as_matching_blocks()
        confidences = [confidence for _, confidence in rows]
        return round(sum(sum(confidences[match.a : match.a + match.size]) for match in matches) / len(words), 4)


def _track(place: nist.Segment | nist.TimedWord) -> bytes:
    return _key(f"{place.recording} {place.channel}")


def _key(name: str) -> bytes:
    return composed(name).encode(errors="surrogatepass")  # file names need not be UTF-8
