"""sclite's notation for transcripts that may be worded in several ways."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

from runtime.errors import DataError
from runtime.scoring.edits import Alternatives, OptionalWord, Token

MAX_NESTING = 30

_NOTHING = Alternatives(((),))
_ANY_MARKUP = re.compile(r"[{}(;@*\\]")
_FINAL_ASTERISK = re.compile(r"\*(?<=\S.)(?!\S)")
_BRACE = re.compile("([{}])")
_NOT_OF_THE_WORD = re.compile(r"(?<=[^\\]);.*|\\|(?<=.)\*$")


def parse_markup(text: str) -> list[Token]:
    """Read sclite's notation: `{ a / b c / @ }` for alternatives, and for single words that of `parse_word`.

    A string in the result may hold several words.
    """
    if not _ANY_MARKUP.search(text):
        return [text]
    symbols = iter(_BRACE.sub(r" \1 ", text).split())
    return list(_parse_choices(symbols, depth=0)[0])


def parse_word(symbol: str) -> Token:
    r"""`@` is nothing, and `(a)` an optional word. `a;tag`, `a*` and `\a` are the word `a`; `\;` is a semicolon."""
    word = _NOT_OF_THE_WORD.sub("", symbol)
    if word == "@":
        return _NOTHING
    return OptionalWord(word[1:-1]) if len(word) > 2 and word[0] + word[-1] == "()" else word


def escape_words(text: str) -> str:
    """Keeps semicolons and final asterisks from being read as notation."""
    text = text.replace(";", "\\;")
    return _FINAL_ASTERISK.sub("**", text) if "*" in text else text


def format_markup(tokens: Sequence[Token]) -> str:
    symbols = []
    for token in tokens:
        if isinstance(token, Alternatives):
            symbols += ["{", " / ".join(format_markup(choice) or "@" for choice in token.choices), "}"]
        else:
            symbols.append(f"({token.word})" if isinstance(token, OptionalWord) else token)
    return " ".join(symbols)


def is_plain(tokens: Sequence[Token]) -> TypeGuard[Sequence[str]]:
    return set(map(type, tokens)) <= {str}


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


def with_phrases(tokens: Sequence[Token], optional_words: bool) -> list[Token]:
    """`tokens` with each run of plain words as one string, for a change that looks beyond a word.

    Without `optional_words`, a word in parentheses is a plain one.
    """
    if len(tokens) == 1 and isinstance(tokens[0], str):
        return [tokens[0]]
    plain = str if optional_words else (str, OptionalWord)
    joined: list[Token] = []
    for is_phrase, run in itertools.groupby(tokens, key=lambda token: isinstance(token, plain)):
        if is_phrase:
            joined.append(format_markup(list(run)))
            continue
        for token in run:
            if isinstance(token, Alternatives):
                token = Alternatives(tuple(tuple(with_phrases(choice, optional_words)) for choice in token.choices))
            joined.append(token)
    return joined


def _parse_choices(symbols: Iterator[str], depth: int) -> list[tuple[Token, ...]]:
    """The choices up to the closing brace. At depth 0 there is one, which lasts to the end."""
    if depth > MAX_NESTING:
        raise DataError(f"braces are nested more than {MAX_NESTING} deep")
    choices: list[list[Token]] = [[]]
    closed = False
    for symbol in symbols:
        if closed := symbol == "}":
            break
        if symbol == "{":
            choices[-1].append(Alternatives(tuple(_parse_choices(symbols, depth + 1))))
            continue
        for position, word in enumerate(symbol.split("/") if depth else [symbol]):
            if position:
                choices.append([])
            if word:
                choices[-1].append(parse_word(word))
    if closed != (depth > 0):
        raise DataError("its braces do not pair up. Alternatives are written { this / that }")
    # As in sclite, only `@` makes an empty choice.
    return [() if choice == [_NOTHING] else tuple(choice) for choice in choices if choice] or [()]
