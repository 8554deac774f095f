"""Turns a transcript into the words that are compared."""

import collections
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any

import regex

from runtime.errors import DataError
from runtime.extras import import_extra
from runtime.formats.text import FilePath, composed, read_lines, read_text
from runtime.specs.scoring import Normalization

_DOTLESS_I = "\N{LATIN SMALL LETTER DOTLESS I}"
_DOTTED_CAPITAL_I = "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"
_HOLE = "\0"  # where something in brackets stood

_UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_UNSPACED_CHARACTER = regex.compile(rf"([{_UNSPACED}--\p{{scx=Latin}}])", regex.V1)
# Of a script that puts spaces between words. Elsewhere, a mark or a bracket between two letters is no word boundary.
_LETTER = rf"[\w--{_UNSPACED}]"
_IN_BRACKETS = r"\[[^\[\]]*\]|<[^\s<>](?:[^<>]*[^\s<>])?>|【[^【】]*】|\uff3b[^\uff3b\uff3d]*\uff3d"
_BRACKETED = regex.compile(rf"(?<!{_LETTER})(?:{_IN_BRACKETS})(?!{_LETTER})", regex.V1)
_BRACKETED_WORD = regex.compile(r"\[.*\]|<.*>")
_APOSTROPHE = regex.compile(r"[\u2018\u2019\u02bc\uff07]")
_CLAUSE_MARKS = r"(?:[,;!?…\u060c\u061b\u061f\u0964\u1362-\u1364]|\.\.)+"  # Latin, Arabic, Devanagari, Ethiopic
_WORD_SPACES = r"\u0f0b\u1361"  # Tibetan, Ethiopic
_SEPARATOR = regex.compile(
    rf"[\p{{Pd}}/{_WORD_SPACES}]|(?<={_LETTER})(?!(?<=\d),\d){_CLAUSE_MARKS}(?=\.?{_LETTER})", regex.V1
)
_INVISIBLE = r"\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"  # not the joiners, which spell
_DROPPED = regex.compile(rf"(?!(?<=\w)'\w|(?<=\d)[.,\u066b\u066c]\d)[\p{{P}}{_INVISIBLE}]")
_WORD = regex.compile(r"\w+")
_NAMES = {
    "whisper_english": "Whisper's for English",
    "drop_bracketed": "words in brackets dropped",
    "ignore_case": "case ignored",
    "dotless_i": "Turkish I",
    "strip_punctuation": "punctuation stripped",
    "split_characters": "characters as words in scripts without spaces",
    "optional_words": "words in parentheses optional",
}


class Normalizer:
    """Called with a text, it gives the words."""

    def __init__(self, rules: Normalization) -> None:
        self._rules = rules
        self._parts = functools.lru_cache(maxsize=100_000)(self._change_word)
        self._marks: dict[str, list[str]] = {}  # the keys of the word map, such as "&", that stripping would remove
        self._replacements: dict[tuple[str, ...], list[str]] = {}
        self._read_word_map()
        self._longest_key = max(map(len, self._replacements), default=0)

    def __call__(self, text: str) -> list[str]:
        if self._rules.whisper_english is not None:
            text = _whisper_english(str(self._rules.whisper_english))(text)
        words = self._unmapped(text)
        return self._mapped(words) if self._rules.word_map else words

    def _unmapped(self, text: str) -> list[str]:
        text = composed(text)
        words = _without_bracketed(text) if self._rules.drop_bracketed else text.split()
        if self._rules.ignore_case or self._rules.strip_punctuation or self._rules.split_characters:
            return list(itertools.chain.from_iterable(map(self._parts, words)))
        return words

    def _change_word(self, word: str) -> list[str]:
        if word in self._marks:
            return [word]
        if self._rules.ignore_case:
            word = _lower(word, self._rules.dotless_i)
        parts = _without_punctuation(word) if self._rules.strip_punctuation else [word]
        if self._rules.split_characters:
            return [piece for part in parts for piece in _UNSPACED_CHARACTER.split(part) if piece]
        return parts

    def _read_word_map(self) -> None:
        """Keys and values go through the other rules, so that the map never parts what those make equal."""
        entries: dict[tuple[str, ...], dict[str, list[str]]] = collections.defaultdict(dict)
        for word, replacement in self._rules.word_map.items():
            entries[tuple(self._unmapped(word))][composed(word)] = self._unmapped(replacement)
        self._marks = entries.pop((), {})
        self._parts.cache_clear()
        self._replacements = {(mark,): words for mark, words in self._marks.items()}
        for key, spellings in entries.items():
            first, *others = spellings.values()
            if key[0] not in spellings and any(other != first for other in others):
                raise DataError(
                    f"The word map has different replacements for {' and '.join(map(repr, spellings))}, "
                    "which the other rules make equal. Keep one of them."
                )
            self._replacements[key] = spellings.get(key[0], first)

    def _mapped(self, words: list[str]) -> list[str]:
        """A key can have become several words, as "uh-huh" does. The longest counts."""
        mapped = []
        start = 0
        while start < len(words):
            end = min(start + self._longest_key, len(words))
            while end > start + 1 and tuple(words[start:end]) not in self._replacements:
                end -= 1
            mapped += self._replacements.get(tuple(words[start:end]), words[start:end])
            start = end
        return mapped


def normalize(text: str, rules: Normalization) -> list[str]:
    """For many texts, one `Normalizer` is faster."""
    return Normalizer(rules)(text)


def spell_capitals_as(hypothesis: str, reference: str) -> str:
    """`hypothesis`, with the reference's spelling where lower case alone would not make the two meet.

    The capitals SS stand for ss and ß, and I for the dotted and the dotless i. Only the other side can tell which.
    """
    both = hypothesis + reference
    if not (("ß" in both and "SS" in both) or (_DOTLESS_I in both and "I" in both)):
        return hypothesis
    said = _WORD.findall(reference)
    lowered, spellings = set(map(_lower, said)), {_blurred(word): word for word in said}

    def respell(match: regex.Match[str]) -> str:
        word, other = match[0], spellings.get(_blurred(match[0]))
        if other is None or _lower(word) in lowered:
            return word
        has_such_capital = any(capital in each for capital in ("SS", "I") for each in (word, other))
        return other if has_such_capital else word

    return _WORD.sub(respell, composed(hypothesis))


def name_normalization(record: Mapping[str, Any] | None) -> str:
    """A `normalization_record` in words. Two word maps are told apart by a digest."""
    if record is None:
        return "not on record"
    names = [_NAMES.get(option, option) for option in record if option != "word_map"]
    if word_map := record.get("word_map"):
        digest = hashlib.sha256(json.dumps(word_map, sort_keys=True).encode()).hexdigest()[:6]
        names.append(f"word map {digest} ({len(word_map):,} {'entry' if len(word_map) == 1 else 'entries'})")
    return ", ".join(names) or "none"


def read_word_map(path: FilePath) -> dict[str, str]:
    """Each line holds a word, and then the words, if any, that replace it."""
    word_map: dict[str, str] = {}
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        word, *replacement = line.split()
        if word in word_map:
            raise DataError(f"{path}, line {number}: {word!r} is mapped twice. A line maps one word, its first.")
        word_map[word] = " ".join(replacement)
    return word_map


@functools.cache
def _whisper_english(file: str) -> Callable[[str], str]:
    try:
        spellings = json.loads(read_text(file))
    except ValueError:
        spellings = None
    if not isinstance(spellings, dict) or not all(isinstance(word, str) for word in spellings.values()):
        raise DataError(f"{file} is no JSON table of spellings. Name the normalizer.json of a Whisper model.")
    return import_extra("transformers.models.whisper.english_normalizer", "hf").EnglishTextNormalizer(spellings)


def _without_bracketed(text: str) -> list[str]:
    words = []
    for word in _BRACKETED.sub(_HOLE, text).split():
        rest = word.replace(_HOLE, "")
        if _HOLE in word and not any(map(str.isalnum, rest)):  # such as the comma of "[noise],"
            continue
        if not _BRACKETED_WORD.fullmatch(rest):
            words.append(rest)
    return words


def _lower(word: str, dotless_i: bool = False) -> str:
    """Python's `lower` leaves the dot of a dotted capital I behind, as a combining mark."""
    word = word.replace(_DOTTED_CAPITAL_I, "i")
    return composed((word.replace("I", _DOTLESS_I) if dotless_i else word).lower())


def _blurred(word: str) -> str:
    """What is left to tell of a word in capitals."""
    return _lower(word).replace(_DOTLESS_I, "i").replace("ß", "ss")


def _without_punctuation(word: str) -> list[str]:
    word = _SEPARATOR.sub(" ", _APOSTROPHE.sub("'", word))
    return composed(_DROPPED.sub("", word)).split()
