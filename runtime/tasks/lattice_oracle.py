"""The least word error rate that lattices allow."""

import functools
import logging
from pathlib import Path

from runtime.errors import DataError, abridged
from runtime.formats.atomic import write_text
from runtime.formats.lattice_files import read_lattices
from runtime.formats.search_output import write_best
from runtime.lattices.oracle import oracle_path
from runtime.lattices.paths import words_of
from runtime.scoring.transcripts import read_references
from runtime.specs import Normalization
from runtime.text.normalization import Normalizer

log = logging.getLogger(__name__)

_SAME_SET = "Both must be of the same test set."


def run(
    lattices: Path, references: Path, normalization: Normalization, out_wer: Path, out_density: Path, out_best: Path
) -> None:
    normalizer, texts = Normalizer(normalization), _plain_texts(references)
    split_link = functools.cache(normalizer)
    best, errors, words, links = {}, 0, 0, 0
    for tag, lattice in read_lattices(lattices):
        if tag not in texts:
            raise DataError(f"{references} lacks {tag!r} of {lattices}, and has {abridged(texts, 3)}. {_SAME_SET}")
        if (text := texts[tag]) is None:
            continue
        said = normalizer(text)
        distance, path = oracle_path(lattice, said, split_link)
        best[tag] = words_of(path)
        errors, words = errors + distance, words + len(said)
        links += sum(bool(link.word) for link in lattice.links)
    if missing := [tag for tag, text in texts.items() if text is not None and tag not in best]:
        raise DataError(
            f"{lattices} lacks {len(missing):,} utterances of {references}: {abridged(missing)}. {_SAME_SET}"
        )
    if not words:
        raise DataError(f"The references in {references} hold no words, so there is no error rate.")
    log.info("Oracle: %d errors in %d words, at %.1f links for each word", errors, words, links / words)
    if errors > words / 2 and not normalization.ignore_case:
        log.warning("If lattices and references differ in case, give it Normalization(ignore_case=True).")
    write_best(out_best, best)
    write_text(out_wer, f"{100 * errors / words!r}\n")
    write_text(out_density, f"{links / words!r}\n")


def _plain_texts(file: Path) -> dict[str, str | None]:
    """None for the segments that sclite is told to ignore."""
    references = read_references(file)
    for tag, tokens in references.tokens.items():
        if not all(isinstance(token, str) for token in tokens):
            raise DataError(f"{file}: {tag!r} has alternatives, which the oracle does not follow. Give one wording.")
    return {tag: None if references.is_ignored(tag) else each.text for tag, each in references.segments.items()}
