"""Scores as text for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from runtime.scoring.alignment import CORRECT, Edit
from runtime.scoring.results import ScoredUtterance

_COLUMNS = {
    "Sentences": "sentences",
    "Words": "words",
    "Sub": "substitutions",
    "Del": "deletions",
    "Ins": "insertions",
    "Errors": "errors",
}
_LINE_WIDTH = 110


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
    return "\n".join(lines).format_map(description)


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
    verdict = "significant" if comparison["p_value"] < 0.05 else "not significant"
    return (
        "The second system has a WER of {wer:.2f}%: {difference:+.2f} points, 95% interval "
        "{difference_interval[0]:+.2f} to {difference_interval[1]:+.2f}.\n"
        "Paired permutation test: p = {p_value:.4f}, {verdict} at the 5% level."
    ).format(**comparison, verdict=verdict)


def format_alignments(utterances: Sequence[ScoredUtterance]) -> str:
    blocks = []
    for utterance in utterances:
        heading = f"{utterance.tag}: {utterance.counts.errors} errors in {utterance.counts.length} words"
        blocks.append("\n".join([heading, *map(_format_edits, _wrap(utterance.alignment))]))
    return "\n\n".join(blocks)


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([_pad(name, first), *map(str.rjust, cells, widths)]) for name, *cells in rows)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))  # Chinese characters take two cells, and combining marks none


def _width(edit: Edit) -> int:
    return max(cell_len(edit.reference), cell_len(edit.hypothesis), 1)


def _wrap(edits: Sequence[Edit]) -> list[list[Edit]]:
    lines: list[list[Edit]] = []
    room = 0
    for edit in edits:
        if _width(edit) > room:
            lines.append([])
            room = _LINE_WIDTH
        lines[-1].append(edit)
        room -= _width(edit) + 1
    return lines


def _format_edits(edits: Sequence[Edit]) -> str:
    widths = [_width(edit) for edit in edits]
    rows = {
        "REF:": [edit.reference or "*" * _width(edit) for edit in edits],
        "HYP:": [edit.hypothesis or "*" * _width(edit) for edit in edits],
        "    ": ["" if edit.kind == CORRECT else edit.kind for edit in edits],
    }
    lines = (" ".join([label, *map(_pad, cells, widths)]).rstrip() for label, cells in rows.items())
    return "\n".join(filter(None, lines))
