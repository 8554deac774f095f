"""Which words a search can recognise, and as which labels: from a lexicon, or spelt in the model's own."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from runtime.errors import DataError, abridged
from runtime.formats.lexicon import read_lexicon
from runtime.specs import LexiconSearch, SpecError
from runtime.text.lexicon import Lexicon, Variants, as_labels, describe_missing
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer

_LEAST_SHARE = 0.05  # of the words; if fewer can be said, the files do not belong together

log = logging.getLogger(__name__)


class Words(NamedTuple):
    texts: list[str]
    variants: list[Variants]
    space: int | None  # the label that must stand between two words, if there is one


def choose_words(spec: LexiconSearch, tokenizer: Tokenizer, lm: NgramModel | None, with_spaces: bool) -> Words:
    """`with_spaces` tells whether the model emits the labels that stand between words."""
    lexicon = tokenizer.phones.lexicon if tokenizer.phones is not None else None
    if spec.lexicon is not None:
        lexicon = Lexicon(read_lexicon(spec.lexicon))
    space = tokenizer.spellings.index(" ") if tokenizer.unit == "char" and " " in tokenizer.spellings else None
    say = _speller(tokenizer, with_spaces) if lexicon is None else _pronouncer(lexicon, tokenizer, space)
    said = {word: say(word) for word in _candidates(spec, tokenizer, lexicon, lm)}
    texts = [word for word in said if said[word]]
    if lacking := [word for word in said if not said[word]]:
        _report_lacking(lacking, len(said), lexicon, tokenizer)
    if not texts:
        raise DataError("The search has no words: its LM knows none. Train the LM on a text.")
    log.info("The search knows %d words.", len(texts))
    return Words(texts, [said[word] for word in texts], space if with_spaces else None)


def _candidates(
    spec: LexiconSearch, tokenizer: Tokenizer, lexicon: Lexicon | None, lm: NgramModel | None
) -> Sequence[str]:
    if lm is not None:
        known = list(lm.known_words())
        if lexicon is None or not spec.beyond_lm:
            return known
        listed = set(map(lexicon.index, known))
        others = [word for index, word in enumerate(lexicon.words) if index not in listed and word not in lm]
        return known + _in_case_of(known, others)
    if lexicon is not None:
        return lexicon.words
    if tokenizer.unit == "word":
        return [label for index, label in enumerate(tokenizer.labels) if index != tokenizer.unknown_index]
    raise SpecError("A LexiconSearch with a model that spells takes its words from an lm or a lexicon. Give it one.")


def _in_case_of(examples: list[str], words: list[str]) -> list[str]:
    text = "".join(word for word in examples if not word.startswith(("<", "[", "{", "!")))  # not marks like [noise]
    if text.isupper():
        return [word.upper() for word in words]
    return [word.lower() for word in words] if text.islower() else words


def _pronouncer(lexicon: Lexicon, tokenizer: Tokenizer, space: int | None) -> Callable[[str], Variants]:
    indices = {label: index for index, label in enumerate(tokenizer.labels)}
    if space is not None:
        indices.setdefault("|", space)  # as the lexicons of flashlight and torchaudio end each word

    def pronounce(word: str) -> Variants:
        variants = {} if (index := lexicon.index(word)) is None else lexicon.variants(index)
        if tokenizer.phones is not None:
            return tokenizer.phones.as_labels(variants)
        spelt = [([x for x in labels if x != space], cost) for labels, cost in as_labels(variants, indices, False)]
        return [(labels, cost) for labels, cost in spelt if labels]

    return pronounce


def _speller(tokenizer: Tokenizer, with_spaces: bool) -> Callable[[str], Variants]:
    def spell(word: str) -> Variants:
        for written in dict.fromkeys([word, word.lower(), word.upper()]):
            indices = list(map(tokenizer.index_of, tokenizer.split(written)))
            labels = [index for index in indices if index is not None and index != tokenizer.unknown_index]
            if len(labels) == len(indices) and len(spans := tokenizer.word_spans(labels)) == 1:
                [(_, begin, end)] = spans
                return [(labels if with_spaces else labels[begin:end], 0.0)]
        return []

    return spell


def _report_lacking(lacking: list[str], total: int, lexicon: Lexicon | None, tokenizer: Tokenizer) -> None:
    """Logs why words cannot be recognised. If that holds for nearly all, it is an error."""
    unlisted = [] if lexicon is None else [word for word in lacking if lexicon.index(word) is None]
    unspeakable = lacking if lexicon is None else [word for word in lacking if lexicon.index(word) is not None]
    findings = []
    if unlisted:
        findings.append(
            f"Of the LM, the lexicon lacks {describe_missing(unlisted)}. "
            'Give the search the lexicon that BuildLexicon(missing="guess") makes for the ARPA file.'
        )
    if unspeakable:
        findings.append(
            f"The model's labels ({abridged(map(repr, tokenizer.labels), 5)}) do not suffice for "
            f"{describe_missing(unspeakable)}. Check the {'script' if lexicon is None else 'phones and their stress'}."
        )
    if total - len(lacking) < _LEAST_SHARE * total:
        raise DataError(" ".join(findings))
    log.warning("%d of %d words cannot be recognised. %s", len(lacking), total, " ".join(findings))
