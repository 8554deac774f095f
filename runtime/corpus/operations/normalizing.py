"""Transcripts and LM text in the form in which they are scored."""

import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.errors import DataError
from runtime.formats.corpus import Corpus
from runtime.formats.text import write_lines
from runtime.formats.transcripts import read_sentences
from runtime.progress import with_progress
from runtime.specs import Normalization
from runtime.text.normalization import Normalizer

log = logging.getLogger(__name__)


def normalize_corpus(
    corpus: Path, normalization: Normalization, keep_empty: bool, out_corpus: Path, out_dropped: Path, out_summary: Path
) -> None:
    normalize = Normalizer(normalization)

    def verdicts() -> Iterator[Verdict]:
        for utterance in Corpus(corpus):
            text = " ".join(normalize(utterance.text))
            if text or keep_empty:
                yield dataclasses.replace(utterance, text=text)
            else:
                yield Dropped(utterance, "no words")

    write_outcome(verdicts(), out_corpus, out_dropped, out_summary)


def normalize_text(text: Path, normalization: Normalization, encoding: str | None, out_text: Path) -> None:
    normalize = Normalizer(normalization)

    def lines() -> Iterator[str]:
        kept = dropped = 0
        for line in with_progress(read_sentences(text, encoding), "lines"):
            if words := normalize(line):
                kept += 1
                yield " ".join(words)
            else:
                dropped += 1
        if not kept:
            raise DataError(f"No word of {text} is left. Check the text and the normalisation.")
        log.info("Kept %d lines, and dropped %d without words", kept, dropped)

    write_lines(out_text, lines())
