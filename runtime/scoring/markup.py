"""sclite's notation for references that may be worded in several ways."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from runtime.errors import DataError
from runtime.scoring.alignment import Alternatives, OptionalWord, Token

MAX_NESTING = 30

_BRACE = re.compile("([{}])")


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


def with_phrases(tokens: Sequence[Token]) -> list[Token]:
    """`tokens` with each run of plain words as one string, for a change that looks beyond a word."""
    joined: list[Token] = []
    for is_plain, run in itertools.groupby(tokens, key=lambda token: isinstance(token, str)):
        if is_plain:
            joined.append(" ".join(map(str, run)))
            continue
        for token in run:
            if isinstance(token, Alternatives):
                token = Alternatives(tuple(tuple(with_phrases(choice)) for choice in token.choices))
            joined.append(token)
    return joined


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
