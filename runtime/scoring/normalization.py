"""Turns a transcript into the tokens that are aligned."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from runtime.errors import DataError
from runtime.formats.text import FilePath, composed, read_lines
from runtime.scoring.alignment import Alternatives, OptionalWord, Token
from runtime.specs.scoring import Normalization

MAX_NESTING = 30

_BRACKETED = re.compile(r"\[.*\]|<.*>")
_INNER_MARK = re.compile(r"(?<=\w)'(?=\w)|(?<=\d)[.,](?=\d)")
_BRACE = re.compile("([{}])")


def normalize(text: str, rules: Normalization) -> list[str]:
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


def parse_markup(text: str, *, optional_words: bool) -> list[Token]:
    """Read sclite's notation: `{ a / b c / @ }` for alternatives, `@` for nothing, and `(a)` for an optional word."""
    symbols = iter(_BRACE.sub(r" \1 ", text).split())
    return list(_parse_choices(symbols, optional_words, depth=0)[0])


def map_words(tokens: Sequence[Token], change: Callable[[str], Sequence[str]]) -> list[Token]:
    """`tokens` with each word replaced by any number of others, and the markup around it kept."""
    changed: list[Token] = []
    for token in tokens:
        if isinstance(token, Alternatives):
            changed.append(Alternatives(tuple(tuple(map_words(choice, change)) for choice in token.choices)))
        elif isinstance(token, OptionalWord):
            changed += map(OptionalWord, change(token.word))
        else:
            changed += change(token)
    return changed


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


def _parse_choices(symbols: Iterator[str], optional_words: bool, depth: int) -> list[tuple[Token, ...]]:
    """The choices up to the closing brace. At depth 0 there is one, which lasts to the end."""
    if depth > MAX_NESTING:
        raise DataError(f"braces are nested more than {MAX_NESTING} deep")
    choices: list[list[Token]] = [[]]
    closed = False
    for symbol in symbols:
        if closed := symbol == "}":
            break
        if symbol == "{":
            choices[-1].append(Alternatives(tuple(_parse_choices(symbols, optional_words, depth + 1))))
        elif symbol == "/" and depth:
            choices.append([])
        elif optional_words and len(symbol) > 2 and symbol[0] + symbol[-1] == "()":
            choices[-1].append(OptionalWord(symbol[1:-1]))
        elif symbol != "@":
            choices[-1].append(symbol)
    if closed != (depth > 0):
        raise DataError("its braces do not pair up. Alternatives are written { this / that }")
    return [tuple(choice) for choice in choices]
