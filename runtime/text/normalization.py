"""Turns a transcript into the words that are compared."""

import functools
import json
import re
import unicodedata
from collections.abc import Callable

from runtime.errors import DataError
from runtime.extras import import_extra
from runtime.formats.text import FilePath, composed, read_lines, read_text
from runtime.specs.scoring import Normalization

_BRACKETED = re.compile(r"\[.*\]|<.*>")
_INNER_MARK = re.compile(r"(?<=\w)'(?=\w)|(?<=\d)[.,](?=\d)")


def normalize(text: str, rules: Normalization) -> list[str]:
    if rules.whisper_english is not None:
        text = _whisper_english(str(rules.whisper_english))(text)
    words = composed(text).split()
    if rules.drop_bracketed:
        words = [word for word in words if not _BRACKETED.fullmatch(word)]
    if rules.ignore_case:
        words = [word.lower() for word in words]
    if rules.strip_punctuation:
        words = [part for word in words for part in _without_punctuation(word).split()]
    return [part for word in words for part in rules.word_map.get(word, word).split()]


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


def _without_punctuation(word: str) -> str:
    word = word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    kept = []
    for position, character in enumerate(word):
        category = unicodedata.category(character)
        if category == "Pd" or character == "/":
            kept.append(" ")
        elif not category.startswith("P") or _INNER_MARK.match(word, position):
            kept.append(character)
    return "".join(kept)
