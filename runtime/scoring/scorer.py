"""Scores hypotheses against references."""

import functools
import logging
from collections.abc import Mapping, Sequence

from runtime.errors import DataError
from runtime.scoring.alignment import SUBSTITUTION, Token, TooLongError, align, count_errors
from runtime.scoring.markup import map_words, parse_markup, with_phrases
from runtime.scoring.results import Counts, ScoredUtterance
from runtime.scoring.transcripts import References
from runtime.specs.scoring import Normalization
from runtime.text.normalization import normalize

log = logging.getLogger(__name__)


def score(
    references: References, hypotheses: Mapping[str, str], rules: Normalization, *, optional_words: bool = False
) -> list[ScoredUtterance]:
    """`optional_words` lets a reference word in parentheses be left out, as sclite's -D does."""
    scored = []
    for tag, text in hypotheses.items():
        segment = references.segments[tag]
        try:
            tokens = _tokens(segment.text, references.has_markup, optional_words)
            reference = map_words(with_phrases(tokens), functools.partial(normalize, rules=rules))
            scored.append(_score_utterance(tag, segment.speaker, reference, normalize(text, rules)))
        except DataError as error:
            raise DataError(f"{references.path}, utterance {tag}: {error}") from None
    _warn_of_case(scored)
    return scored


def _tokens(text: str, has_markup: bool, optional_words: bool) -> Sequence[Token]:
    return parse_markup(text, optional_words=optional_words) if has_markup else text.split()


def _score_utterance(tag: str, speaker: str, reference: Sequence[Token], hypothesis: Sequence[str]) -> ScoredUtterance:
    alignment = align(reference, hypothesis)
    try:
        characters, errors = _score_characters(reference, "".join(hypothesis))
    except TooLongError:
        return ScoredUtterance(tag, speaker, alignment, None, None)
    return ScoredUtterance(tag, speaker, alignment, characters, errors)


def _score_characters(reference: Sequence[Token], hypothesis: str) -> tuple[int, int]:
    """The reference's length and the errors. As in sclite, spaces do not count."""
    if all(isinstance(token, str) for token in reference):
        text = "".join(map(str, reference))
        return len(text), count_errors(text, hypothesis)
    counts = Counts.of(align(map_words(reference, list), hypothesis))
    return counts.length, counts.errors


def _warn_of_case(scored: Sequence[ScoredUtterance]) -> None:
    """sclite ignores case unless told otherwise, so those who come from it may expect the same."""
    substitutions = (edit for utterance in scored for edit in utterance.alignment if edit.kind == SUBSTITUTION)
    if count := sum(edit.reference.lower() == edit.hypothesis.lower() for edit in substitutions):
        log.warning(
            "%d of the errors differ in case alone. The option ignore_case (--ignore-case) accepts them.", count
        )
