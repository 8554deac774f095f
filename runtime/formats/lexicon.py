"""Pronunciation lexicons: CMUdict, Kaldi's lexicon.txt and lexiconp.txt, and Bliss XML, plain or gzipped."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from xml.etree import ElementTree

from runtime.errors import DataError, abridged
from runtime.formats.text import FilePath, composed, declared_encoding, read_text, write_lines

Phones = tuple[str, ...]
Pronunciations = dict[str, dict[Phones, float]]
"""The variants of each word, in the order of the file, and the cost of each: its negative natural-log probability."""

_Entry = tuple[str, Phones, float]

_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|lexicon[\s>/])")  # a word may be <unk>
_COMMENT = re.compile(r"^\s*(?:;;;|##|#\s|#$).*|\s#(?:\s.*)?$")  # words and phones may begin with # or ;
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_DISAMBIGUATION = re.compile("#[0-9]+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"(?<!\S)[0-9]+\.[0-9]+(?!\S)")
_MOST_NUMBERS = 4  # lexiconp_silprob.txt has three about silence after the probability
_NOT_WORDS = ("blank", "sentence-begin", "sentence-end", "sentence-boundary")  # Bliss's special lemmata

log = logging.getLogger(__name__)


def read_lexicon(path: FilePath) -> Pronunciations:
    """The content decides between the formats. Entries of several words are left out."""
    text = composed(read_text(path, declared_encoding(path)))
    lexicon: Pronunciations = {}
    phrases = []
    for word, phones, cost in _bliss_entries(text, path) if _XML.match(text) else _text_entries(text, path):
        if " " in word:
            phrases.append(repr(word[:40]))
        else:
            variants = lexicon.setdefault(word, {})
            variants[phones] = min(cost, variants.get(phones, math.inf))
    if phrases:
        log.warning("Leaving out the entries of %s that are more than one word: %s", path, abridged(phrases, 5))
    if not lexicon:
        raise DataError(f"{path} holds no pronunciations. Name a lexicon that lists words with their phones.")
    return lexicon


def write_lexicon(path: FilePath, lexicon: Mapping[str, Mapping[Phones, float]]) -> None:
    """As Kaldi's lexiconp.txt."""
    entries = ((word, *variant) for word, variants in lexicon.items() for variant in variants.items())
    write_lines(path, (f"{word}\t{math.exp(-cost):.6g}\t{' '.join(phones)}" for word, phones, cost in entries))


def _text_entries(text: str, path: FilePath) -> Iterator[_Entry]:
    lines = (_COMMENT.sub("", line) if "#" in line or ";;;" in line else line for line in text.split("\n"))
    rows = [(number, _fields(line)) for number, line in enumerate(lines, 1) if line.strip()]
    columns = _number_columns([fields for _, fields in rows])
    ones = [fields[1] == "1" for _, fields in rows if "1" in fields[1:]]
    one_is_phone = columns > 0 or 2 * sum(ones) <= len(ones)  # as in X-SAMPA, where few words begin with it

    def is_probability(field: str) -> bool:
        """For files in which only some lines have one. A whole number may be a phone."""
        return not one_is_phone if field == "1" else not field.isdigit() and bool(_NUMBER.fullmatch(field))

    for number, (word, *fields) in rows:
        numbers = columns
        while numbers < len(fields) and is_probability(fields[numbers]):
            numbers += 1
        phones = fields[numbers:]
        if stray := _FRACTION.search(" ".join(phones)):
            raise DataError(
                f"{path}, line {number}: {stray[0][:40]} stands among the phones of {word[:40]!r}, which begin with "
                f"{phones[0][:40]!r}. Write the word, then its probability if it has one, and then its phones."
            )
        if phones and _DISAMBIGUATION.fullmatch(phones[-1]):
            phones.pop()
        if not phones:
            raise DataError(
                f"{path}, line {number}: {word[:40]!r} has no phones. Write them after the word, with spaces between."
            )
        cost = _cost(fields[0], f"{path}, line {number}") if numbers else 0.0
        yield _VARIANT.sub("", word) if word[-1] == ")" else word, tuple(phones), cost


def _fields(line: str) -> list[str]:
    """Where a tab ends the word, that may be a phrase."""
    head, _, tail = line.strip().partition("\t")
    words = head.split()
    if tail and len(words) > 1 and not _NUMBER.fullmatch(words[1]):
        return [" ".join(words), *tail.split()]
    return line.split()


def _number_columns(rows: list[list[str]]) -> int:
    """How many columns after the word hold a number in every line."""
    for column in range(1, _MOST_NUMBERS + 1):
        if not all(len(fields) > column and _NUMBER.fullmatch(fields[column]) for fields in rows):
            return column - 1
    return _MOST_NUMBERS


def _cost(probability: str, where: str) -> float:
    value = float(probability.replace(",", "."))
    if not 0 < value <= 1:
        raise DataError(f"{where}: the probability of a pronunciation lies above 0 and up to 1, not at {value:g}.")
    return abs(math.log(value))


def _bliss_entries(text: str, path: FilePath) -> Iterator[_Entry]:
    if "<!ENTITY" in text:
        raise DataError(f"{path} declares XML entities, which are not expanded. Write them out.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise DataError(f"{path} is not well-formed XML: {error}.") from None
    if root.tag != "lexicon":
        raise DataError(f"{path} is no Bliss lexicon: it begins with <{root.tag[:40]}>, not with <lexicon>.")
    for lemma in root.iter("lemma"):
        if lemma.get("special") in _NOT_WORDS:
            continue
        words = [" ".join(parts) for orth in lemma.findall("orth") if (parts := (orth.text or "").split())]
        variants = list(_bliss_variants(lemma.findall("phon"), f"{path}, lemma {abridged(map(repr, words), 1)}"))
        best = min((cost for _, cost in variants), default=0.0)
        for word in words:
            yield from ((word, phones, cost - min(best, 0.0)) for phones, cost in variants)  # weights may be counts


def _bliss_variants(elements: Iterable[ElementTree.Element], where: str) -> Iterator[tuple[Phones, float]]:
    for element in elements:
        try:
            cost = float(element.get("score", 0)) - math.log(float(element.get("weight", 1)))
        except ValueError:
            cost = math.nan
        if not math.isfinite(cost):
            raise DataError(f"{where}: the score of a <phon> must be a number, and its weight one above 0.")
        if phones := tuple((element.text or "").split()):
            yield phones, cost
