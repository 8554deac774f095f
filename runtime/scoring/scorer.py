"""Scores hypotheses against references."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from runtime.errors import DataError
from runtime.progress import with_progress
from runtime.scoring import alignment
from runtime.scoring.batched import align_words, count_character_errors
from runtime.scoring.edits import Columns, Token, TooLongError, check_size
from runtime.scoring.markup import format_markup, is_plain, map_words, with_phrases
from runtime.scoring.results import Counts, ScoredUtterance
from runtime.scoring.transcripts import References
from runtime.specs.scoring import Normalization
from runtime.text.normalization import Normalizer, spell_capitals_as

_CHUNK = 10_000  # utterances whose words are in memory at a time

log = logging.getLogger(__name__)


class _Outcome(NamedTuple):
    columns: Columns
    characters: int | None
    character_errors: int | None
    reference_markup: str | None = None


def score(
    references: References,
    hypotheses: Mapping[str, Sequence[Token]],
    rules: Normalization,
    *,
    optional_words: bool = False,
) -> list[ScoredUtterance]:
    """`optional_words` lets a word in parentheses be left out, as sclite's -D does."""
    normalizer = Normalizer(rules)
    scored = []
    tags = with_progress(hypotheses, "utterances", len(hypotheses))
    while chunk := list(itertools.islice(tags, _CHUNK)):
        outcomes, plain = {}, {}
        for tag in chunk:
            said = with_phrases(references.tokens[tag], optional_words)
            heard = with_phrases(hypotheses[tag], optional_words)
            if rules.ignore_case and not rules.dotless_i:
                heard = _spelled_as(heard, format_markup(said))
            reference, hypothesis = map_words(said, normalizer), map_words(heard, normalizer)
            try:
                if is_plain(reference) and is_plain(hypothesis):
                    check_size(len(reference), len(hypothesis), alignment.MAX_CELLS)
                    plain[tag] = reference, hypothesis
                else:
                    outcomes[tag] = _score_with_markup(reference, hypothesis)
            except DataError as error:
                raise DataError(f"{references.path}, utterance {tag}: {error}") from None
        outcomes.update(zip(plain, _score_plain(list(plain.values())), strict=True))
        scored += [ScoredUtterance(tag, references.segments[tag].speaker, *outcomes[tag]) for tag in chunk]
    if not rules.ignore_case:
        _warn_of_case(scored)
    elif references.is_of_sclite:
        _warn_of_other_capitals(references, hypotheses)
    return scored


def _spelled_as(tokens: Sequence[Token], reference: str) -> list[Token]:
    return map_words(tokens, lambda phrase: [spell_capitals_as(phrase, reference)])


def _score_plain(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Iterator[_Outcome]:
    texts = [("".join(reference), "".join(hypothesis)) for reference, hypothesis in pairs]  # as in sclite, no spaces
    fitting = [len(reference) * len(hypothesis) <= alignment.MAX_CELLS for reference, hypothesis in texts]
    errors = iter(count_character_errors(list(itertools.compress(texts, fitting))))
    for columns, (reference, _), fits in zip(align_words(pairs), texts, fitting, strict=True):
        yield _Outcome(columns, len(reference), next(errors)) if fits else _Outcome(columns, None, None)


def _score_with_markup(reference: Sequence[Token], hypothesis: Sequence[Token]) -> _Outcome:
    columns = Columns.of(alignment.align(reference, hypothesis))
    markup = None if is_plain(reference) else format_markup(reference)
    try:
        counts = Counts.of(alignment.align(map_words(reference, list), map_words(hypothesis, list)))
    except TooLongError:
        return _Outcome(columns, None, None, markup)
    return _Outcome(columns, counts.length, counts.errors, markup)


def _warn_of_case(scored: Sequence[ScoredUtterance]) -> None:
    """sclite ignores case unless told otherwise, so those who come from it may expect the same."""
    both_cases = (each for each in scored if not _has_one_case(each.columns.said + each.columns.heard))
    if count := sum(said.lower() == heard.lower() for each in both_cases for *_, said, heard in each.columns.errors()):
        log.warning(
            "%d of the errors differ in case alone. The option ignore_case (--ignore-case) accepts them.", count
        )


def _has_one_case(text: str) -> bool:
    return text in (text.lower(), text.upper())


def _warn_of_other_capitals(references: References, hypotheses: Mapping[str, Sequence[Token]]) -> None:
    def capitals(tokens: Sequence[Token]) -> set[str]:
        text = format_markup(tokens)
        return set() if text.isascii() else {letter for letter in set(text) if letter > "\x7f" and letter.isupper()}

    if any(capitals(references.tokens[tag]) != capitals(tokens) for tag, tokens in hypotheses.items()):
        log.warning("Case is ignored in every script. sclite ignores that of A to Z alone, and may count more errors.")
