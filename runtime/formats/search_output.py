"""RETURNN's search output: a Python dict from tag to words (1-best), or to a list of (score, words) (N-best)."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.literal import STRING, format_scalar, parse_literal, unquote
from runtime.formats.text import FilePath, composed, read_text

NBest = dict[str, list[tuple[float, str]]]  # scores are natural logs: higher is better

_QUOTED = re.compile(f"({STRING})")


def read_best(path: FilePath) -> dict[str, str]:
    """Words by tag. Of an N-best file, the hypotheses with the highest score."""
    entries = read_search_output(path)
    return {tag: entry if isinstance(entry, str) else best_words(entry) for tag, entry in entries.items()}


def read_nbest(path: FilePath) -> NBest:
    """Scored hypotheses by tag, in the order of the file, which need not be by score."""
    entries = read_search_output(path)
    for tag, entry in entries.items():
        if isinstance(entry, str):
            raise DataError(f"{path}: {tag!r} has no scores. This is a 1-best file, and an N-best file is needed.")
    return entries


def read_search_output(path: FilePath) -> dict[str, Any]:
    """A file of either kind: each value is a string or a list of (score, words)."""
    text = read_text(path)
    with contextlib.suppress(ValueError):
        return _parse_usual_nbest(text)
    entries = parse_literal(text, path)
    if not isinstance(entries, dict):
        raise DataError(f"{path} is no search output: that is a dict from utterance tags to words.")
    checked = {composed(str(tag)): _checked_entry(entry, tag, path) for tag, entry in entries.items()}
    if len(checked) < len(entries):
        raise DataError(f"{path}: a tag occurs twice, in two spellings. Remove one of the two entries.")
    return checked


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


def _parse_usual_nbest(text: str) -> NBest:
    """The fast path, for the exact layout that `write_nbest` and RETURNN write. Raises ValueError for any other.

    With each string cut out and replaced by "$", an utterance reads `$: [⏎(-1.5, $),⏎(-2.5, $),⏎],⏎`. String methods
    take that apart without a Python step per hypothesis, and `float` refuses whatever else stands between them.
    """
    between, strings = _cut_out_strings(text)
    skeleton = "$".join(between)
    if skeleton.count("$") != len(strings):
        raise ValueError("a stray $")
    blocks = _inside(skeleton.rstrip(), "{\n", "],\n}").split("],\n")
    remaining = iter(strings if text.isascii() and "\\" not in text else map(composed, strings))
    nbest = {}
    for block in blocks:
        scores = _inside(block, "$: [\n(", ", $),\n").split(", $),\n(")
        tag = next(remaining)
        nbest[tag] = list(zip(map(float, scores), remaining, strict=False))
    if len(nbest) < len(blocks):
        raise ValueError("a tag occurs twice")
    return nbest


def _cut_out_strings(text: str) -> tuple[list[str], list[str]]:
    """What stands between the quoted strings of `text`, and their contents."""
    if '"' in text or "\\" in text:
        parts = _QUOTED.split(text)
        return parts[::2], [unquote(token) for token in parts[1::2]]
    parts = text.split("'")
    return parts[::2], parts[1::2]


def _inside(text: str, opening: str, closing: str) -> str:
    if not (text.startswith(opening) and text.endswith(closing)):
        raise ValueError("another layout")
    return text[len(opening) : -len(closing)]
