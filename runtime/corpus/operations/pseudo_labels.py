"""A corpus whose transcripts are a recognition's hypotheses."""

import array
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rapidfuzz.distance import LCSseq

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.errors import DataError
from runtime.formats import nist
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.search_output import read_best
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
    timed_words = None if ctm is None else _TimedWords(ctm)
    texts = read_best(hypotheses)

    def verdicts() -> Iterator[Verdict]:
        for original in Corpus(corpus):
            if (text := texts.get(composed(original.tag))) is None:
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

    write_outcome(verdicts(), out_corpus, out_dropped, out_summary)


class _TimedWords:
    """A CTM file as columns, sorted by recording, channel and time."""

    def __init__(self, path: Path) -> None:
        self._track_numbers: dict[str, int] = {}
        self._word_numbers: dict[str, int] = {}
        tracks, words, middles, confidences = array.array("i"), array.array("i"), array.array("f"), array.array("f")
        for word in nist.stream_ctm(path):
            if word.confidence is None:
                raise DataError(f"{path} gives no confidence for {word.word!r} in {word.recording}. Leave out the ctm.")
            tracks.append(self._track_numbers.setdefault(_track(word), len(self._track_numbers)))
            words.append(self._word_numbers.setdefault(word.word, len(self._word_numbers)))
            middles.append(word.start + word.duration / 2)
            confidences.append(word.confidence)
        order = np.lexsort((middles, tracks))
        self._words, self._middles, self._confidences = (np.asarray(x)[order] for x in (words, middles, confidences))
        self._track_starts = np.concatenate([[0], np.cumsum(np.bincount(np.asarray(tracks)))])

    def confidence(self, utterance: Utterance, words: list[str]) -> float:
        """The mean over `words`, where one that the file lacks counts as 0.

        Segments may overlap, so the words within the utterance's time are aligned with its own.
        """
        segment = nist.segment_of(utterance)
        if (track := self._track_numbers.get(_track(segment))) is None:
            return 0.0
        first, last = self._track_starts[track : track + 2]
        span = np.array([segment.start - _ROUNDING_SECONDS, segment.end + _ROUNDING_SECONDS], np.float32)
        begin, end = first + self._middles[first:last].searchsorted(span)
        own = [self._word_numbers.get(word, -1) for word in words]
        matches = LCSseq.editops(self._words[begin:end].tolist(), own).as_matching_blocks()
        confidences = self._confidences[begin:end].tolist()
        return round(sum(sum(confidences[match.a : match.a + match.size]) for match in matches) / len(words), 4)


def _track(place: nist.Segment | nist.TimedWord) -> str:
    return composed(f"{place.recording} {place.channel}")
