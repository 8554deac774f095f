"""RETURNN's search output: a Python dict from tag to words (1-best), or to a list of (score, words) (N-best)."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.literal import STRING, format_scalar, parse_literal, unquote
from runtime.formats.text import FilePath, composed, read_lines, read_text

NBest = dict[str, list[tuple[float, str]]]  # scores are natural logs: higher is better

_QUOTED = re.compile(f"({STRING})")
_BEST_LINE = re.compile(f"({STRING}): ({STRING}),")


class NBestColumns(NamedTuple):
    """N-best lists laid end to end."""

    tags: list[str]  # [utterances]
    sizes: list[int]  # [utterances]: how many hypotheses each has
    scores: list[float]  # [hypotheses]
    words: list[str]  # [hypotheses]


def read_best(path: FilePath, encoding: str | None = None) -> dict[str, str]:
    """Words by tag. Of an N-best file, the hypotheses with the highest score."""
    entries = read_search_output(path, encoding)
    return {tag: entry if isinstance(entry, str) else best_words(entry) for tag, entry in entries.items()}


def stream_best(path: FilePath) -> Iterator[tuple[str, str]]:
    """The items of `read_best`. The layout of `write_best` is read line by line, and its tags may then repeat."""
    other_lines = ((number, line) for number, line in enumerate(read_lines(path)) if not _BEST_LINE.fullmatch(line))
    if list(itertools.islice(other_lines, 3)) != [(0, "{"), (sum(1 for _ in read_lines(path)) - 1, "}")]:
        yield from read_best(path).items()
        return
    for entry in filter(None, map(_BEST_LINE.fullmatch, read_lines(path))):
        yield composed(unquote(entry[1])), composed(unquote(entry[2]))


def read_nbest(path: FilePath) -> NBest:
    """Scored hypotheses by tag, in the order of the file, which need not be by score."""
    return _by_tag(read_nbest_columns(path))


def read_nbest_columns(path: FilePath) -> NBestColumns:
    """What `read_nbest` reads, in about half the time, since it makes no tuple per hypothesis."""
    text = read_text(path)
    with contextlib.suppress(ValueError):
        return _parse_usual_nbest(text)
    columns = NBestColumns([], [], [], [])
    for tag, entry in _parse_any_layout(text, path).items():
        if isinstance(entry, str):
            raise DataError(f"{path}: {tag!r} has no scores. This is a 1-best file, and an N-best file is needed.")
        columns.tags.append(tag)
        columns.sizes.append(len(entry))
        columns.scores.extend(score for score, _ in entry)
        columns.words.extend(words for _, words in entry)
    return columns


def read_search_output(path: FilePath, encoding: str | None = None) -> dict[str, Any]:
    """A file of either kind: each value is a string or a list of (score, words)."""
    text = read_text(path, encoding)
    with contextlib.suppress(ValueError):
        return _by_tag(_parse_usual_nbest(text))
    return _parse_any_layout(text, path)


def best_words(hypotheses: Iterable[tuple[float, str]]) -> str:
    """The words with the highest score, the first of equals. A NaN never wins; no hypothesis means no words."""
    scored = [(score, words) for score, words in hypotheses if score == score]
    return max(scored, key=lambda hypothesis: hypothesis[0], default=(0.0, ""))[1]


def write_best(path: FilePath, best: Mapping[str, str]) -> None:
    """Write a 1-best file, gzipped if the name ends in .gz."""
    lines = [f"{str(tag)!r}: {str(words)!r},\n" for tag, words in best.items()]
    write_text(path, "{\n" + "".join(lines) + "}\n")


def write_nbest(path: FilePath, nbest: Mapping[str, Iterable[tuple[float, str]]]) -> None:
    """Write an N-best file, gzipped if the name ends in .gz. Scores keep all their digits."""
    lines = []
    for tag, hypotheses in nbest.items():
        lines.append(f"{str(tag)!r}: [\n")
        lines.extend(f"({format_scalar(float(score))}, {str(words)!r}),\n" for score, words in hypotheses)
        lines.append("],\n")
    write_text(path, "{\n" + "".join(lines) + "}\n")


def _by_tag(columns: NBestColumns) -> NBest:
    hypotheses = zip(columns.scores, columns.words, strict=True)
    return {
        tag: list(itertools.islice(hypotheses, size)) for tag, size in zip(columns.tags, columns.sizes, strict=True)
    }


def _parse_any_layout(text: str, path: FilePath) -> dict[str, Any]:
    entries = parse_literal(text, path)
    if not isinstance(entries, dict):
        raise DataError(f"{path} is no search output: that is a dict from utterance tags to words.")
    checked = {composed(str(tag)): _checked_entry(entry, tag, path) for tag, entry in entries.items()}
    if len(checked) < len(entries):
        raise DataError(f"{path}: a tag occurs twice, in two spellings. Remove one of the two entries.")
    return checked


def _checked_entry(entry: object, tag: str, path: FilePath) -> str | list[tuple[float, str]]:
    if isinstance(entry, str):
        return composed(entry)
    hypotheses = []
    for hypothesis in entry if isinstance(entry, list | tuple) else [None]:
        match hypothesis:
            case (int(score) | float(score), str(words)):
                hypotheses.append((float(score), composed(words)))
            case _:
                raise DataError(f"{path}: the entry of {tag!r} is neither a string nor a list of (score, words).")
    return hypotheses


def _parse_usual_nbest(text: str) -> NBestColumns:
    """The fast path, for the exact layout that `write_nbest` and RETURNN write. Raises ValueError for any other.

    With each string cut out and replaced by "$", an utterance reads `$: [⏎(-1.5, $),⏎(-2.5, $),⏎],⏎`. String methods
    take that apart without a Python step per hypothesis, and `float` refuses whatever else stands between them.
    """
    if not text.startswith("{\n") or ": [\n" not in text:
        raise ValueError("another layout")
    parts = _split_at_quotes(text)
    skeleton, strings = "$".join(parts[::2]), parts[1::2]
    if skeleton.count("$") != len(strings):
        raise ValueError("a stray $")
    if not text.isascii() or "\\" in text:
        strings = [composed(string) for string in strings]
    columns = NBestColumns([], [], [], [])
    position = 0
    for block in _inside(skeleton.rstrip(), "{\n", "],\n}").split("],\n"):
        scores = _inside(block, "$: [\n(", ", $),\n").split(", $),\n(")
        columns.tags.append(strings[position])
        columns.sizes.append(len(scores))
        columns.scores.extend(map(float, scores))
        columns.words.extend(strings[position + 1 : position + 1 + len(scores)])
        position += 1 + len(scores)
    if len(set(columns.tags)) < len(columns.tags):
        raise ValueError("a tag occurs twice")
    return columns


def _split_at_quotes(text: str) -> list[str]:
    """What stands outside strings at the even positions, and the contents of the strings at the odd ones."""
    if "\\" not in text and (parts := _split_at_plain_quotes(text)):
        return parts
    parts = _QUOTED.split(text)
    parts[1::2] = map(unquote, parts[1::2])
    return parts


def _split_at_plain_quotes(text: str) -> list[str] | None:
    """Four times as fast as the pattern, unless a string holds a double quote. Those with an apostrophe are fine."""
    pieces = text.split('"')
    if len(pieces) % 2 == 0:
        return None
    parts = pieces[0].split("'")
    for string, following in zip(pieces[1::2], pieces[2::2], strict=True):
        if len(parts) % 2 == 0:
            return None
        parts.append(string)
        parts.extend(following.split("'"))
    return parts


def _inside(text: str, opening: str, closing: str) -> str:
    if not (text.startswith(opening) and text.endswith(closing)):
        raise ValueError("another layout")
    return text[len(opening) : -len(closing)]
