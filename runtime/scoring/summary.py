"""Scores as text for people."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from runtime.scoring.edits import CORRECT, DELETION, INSERTION, Columns
from runtime.scoring.results import ScoredUtterance
from runtime.scoring.statistics import SIGNIFICANCE_LEVEL
from runtime.text.normalization import name_normalization

_COLUMNS = {
    "Sentences": "sentences",
    "Words": "words",
    "Sub": "substitutions",
    "Del": "deletions",
    "Ins": "insertions",
    "Errors": "errors",
}
_LINE_WIDTH = 110
_ERROR = re.compile(f"[^{CORRECT}]")


def format_totals(description: Mapping[str, Any]) -> str:
    lines = [
        "WER {wer:6.2f}%  {errors} errors in {words} words: "
        "{substitutions} substitutions, {deletions} deletions, {insertions} insertions",
        "             95% interval {wer_interval[0]:.2f}% to {wer_interval[1]:.2f}%",
        "CER {cer:6.2f}%  {character_errors} errors in {characters} characters"
        if description["cer"] is not None
        else "CER unknown  an utterance has too many characters to align",
        "SER {ser:6.2f}%  {sentence_errors} of {sentences} sentences have an error",
    ]
    totals = "\n".join(lines).format_map(description)
    normalization = description["normalization"]
    return f"{totals}\nNormalisation: {name_normalization(normalization)}" if normalization else totals


def format_details(description: Mapping[str, Any]) -> str:
    """A table of the speakers, if they are known, and one of the commonest errors, if there are any."""
    speakers = [
        [speaker, *(str(figures[key]) for key in _COLUMNS.values()), f"{figures['wer']:.2f}"]
        for speaker, figures in description["speakers"].items()
    ]
    confusions = [
        [f"{each['reference'] or '*'} -> {each['hypothesis'] or '*'}", str(each["count"])]
        for each in description["confusions"]
    ]
    tables = [(["Speaker", *_COLUMNS, "WER %"], speakers), (["Commonest errors", "Count"], confusions)]
    return "\n\n".join(_table([header, *rows]) for header, rows in tables if rows)


def format_comparison(comparison: Mapping[str, Any]) -> str:
    verdict = "significant" if comparison["p_value"] < SIGNIFICANCE_LEVEL else "not significant"
    return (
        "The second system has a WER of {wer:.2f}%: {difference:+.2f} points, 95% interval "
        "{difference_interval[0]:+.2f} to {difference_interval[1]:+.2f}.\n"
        "Paired permutation test: p = {p_value:.4f}, {verdict} at the 5% level."
    ).format(**comparison, verdict=verdict)


def alignment_blocks(utterances: Sequence[ScoredUtterance]) -> Iterator[str]:
    """Each but the first begins with an empty line."""
    for position, utterance in enumerate(utterances):
        counts = utterance.counts
        heading = f"{utterance.tag}: {counts.errors} errors in {counts.length} words"
        yield "\n" * (position > 0) + "\n".join([heading, *_alignment_lines(utterance.columns)])


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([_pad(name, first), *map(str.rjust, cells, widths)]) for name, *cells in rows)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))  # Chinese characters take two cells, and combining marks none


def _alignment_lines(columns: Columns) -> Iterator[str]:
    """REF, HYP and the kinds of error, one above the other, in as many blocks as the width of a line asks for."""
    measure = len if columns.said.isascii() and columns.heard.isascii() else cell_len
    said, heard = columns.said.split(" "), columns.heard.split(" ")
    if not columns.kinds:
        return
    errors = [error.start() for error in _ERROR.finditer(columns.kinds)]
    has_gaps_without_error = said.count("") + heard.count("") > sum(map(columns.kinds.count, (DELETION, INSERTION)))
    for at in range(len(said)) if has_gaps_without_error else errors:  # in all other columns, the words are equal
        width = max(measure(said[at]), measure(heard[at]), 1)
        said[at] = said[at] + " " * (width - measure(said[at])) if said[at] else "*" * width
        heard[at] = heard[at] + " " * (width - measure(heard[at])) if heard[at] else "*" * width
    offsets = list(itertools.accumulate([(width or 1) + 1 for width in map(measure, said)], initial=0))
    start = 0
    while start < len(said):
        end = max(bisect.bisect_right(offsets, offsets[start] + _LINE_WIDTH + 1) - 1, start + 1)
        marks = ""
        for at in errors[bisect.bisect_left(errors, start) : bisect.bisect_left(errors, end)]:
            marks = marks.ljust(offsets[at] - offsets[start]) + columns.kinds[at]
        yield from _block(said[start:end], heard[start:end], marks)
        start = end


def _block(said: list[str], heard: list[str], marks: str) -> list[str]:
    lines = [f"REF: {' '.join(said)}".rstrip(), f"HYP: {' '.join(heard)}".rstrip()]
    return [*lines, f"     {marks}"] if marks else lines
