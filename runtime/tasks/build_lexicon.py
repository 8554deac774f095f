"""Look the words of texts up in a lexicon, and guess those that it lacks."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from runtime.errors import DataError
from runtime.formats.arpa import END, START, UNKNOWN_SPELLINGS, open_arpa
from runtime.formats.lexicon import Pronunciations, read_lexicon, write_lexicon
from runtime.formats.text import first_characters, write_lines
from runtime.formats.transcripts import read_sentences
from runtime.progress import with_progress
from runtime.text.letter_to_sound import LetterToSound
from runtime.text.lexicon import describe_missing, without_stress

log = logging.getLogger(__name__)


def run(
    lexicon: Path,
    text: Path | Sequence[Path],
    missing: str,
    strip_stress: bool,
    out_lexicon: Path,
    out_missing: Path,
    keep_unused: bool = False,
) -> None:
    pronunciations = read_lexicon(lexicon)
    source = without_stress(pronunciations) if strip_stress else pronunciations
    counts = Counter(word for file in (text if isinstance(text, Sequence) else [text]) for word in _words(file))
    in_any_case = _without_case(source)
    found = {word: variants for word in counts if (variants := source.get(word) or in_any_case.get(word.casefold()))}
    lacking = Counter({word: count for word, count in counts.items() if word not in found})
    write_lines(out_missing, (f"{word}\t{count}" for word, count in lacking.most_common()))
    if lacking:
        finding = f"{lexicon} lacks {lacking.total() / counts.total():.2%} of the text, {describe_missing(lacking)}."
        if missing == "error":
            raise DataError(
                f"{finding} {out_missing} lists them all. Add them to the lexicon, normalise the text, or pass "
                'missing="guess" to have their pronunciations guessed from their letters.'
            )
        log.warning("%s They are %s.", finding, "guessed" if missing == "guess" else "left out")
        if missing == "guess":
            found |= _guessed(source, lacking)
    if not found:
        raise DataError(f"{lexicon} has no word of the text. Is it a lexicon of the same language?")
    if keep_unused:
        used = {word.casefold() for word in found}
        found |= {word: variants for word, variants in source.items() if word.casefold() not in used}
    write_lexicon(out_lexicon, dict(sorted(found.items())))
    log.info("The lexicon has %d words with %d pronunciations.", len(found), sum(map(len, found.values())))


def _without_case(lexicon: Pronunciations) -> Pronunciations:
    """POLISH may be said as "Polish" is, or as "polish"."""
    folded: Pronunciations = {}
    for word, variants in lexicon.items():
        merged = folded.setdefault(word.casefold(), {})
        for phones, cost in variants.items():
            merged[phones] = min(cost, merged.get(phones, cost))
    return folded


def _words(file: Path) -> Iterator[str]:
    if "\\data\\" in first_characters(file).split():
        with open_arpa(file) as arpa:  # reads only the unigrams
            return (word for word in arpa.words if word not in (START, END, *UNKNOWN_SPELLINGS))
    return (word for sentence in with_progress(read_sentences(file), "sentences") for word in sentence.split())


def _guessed(lexicon: Pronunciations, words: Counter[str]) -> Pronunciations:
    guess = LetterToSound(lexicon)
    guesses = {word: guess(word) for word in with_progress(words, "missing words", len(words))}
    if failed := Counter({word: words[word] for word, phones in guesses.items() if not phones}):
        raise DataError(
            f"The lexicon has no example of the characters in {describe_missing(failed)}. "
            "Add these words to it, or normalise the text: write numbers out, and remove punctuation."
        )
    return {word: {phones: 0.0} for word, phones in guesses.items()}
