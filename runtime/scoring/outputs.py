"""The folder that scoring leaves: figures, readable reports, and the scored words for other tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runtime.formats import nist
from runtime.formats.atomic import write_text
from runtime.formats.search_output import write_best
from runtime.formats.text import write_lines
from runtime.scoring.markup import escape_words
from runtime.scoring.results import ScoredUtterance, json_lines
from runtime.scoring.summary import alignment_blocks, format_details, format_totals
from runtime.scoring.transcripts import References


def write_outputs(
    folder: Path, utterances: Sequence[ScoredUtterance], references: References, description: dict[str, Any]
) -> None:
    write_lines(folder / "score.json", json_lines(description, utterances))
    write_best_files(folder, utterances)

    reports = folder / "reports"
    write_text(reports / "summary.txt", f"{format_totals(description)}\n\n{format_details(description)}\n")
    write_lines(reports / "alignments.txt", alignment_blocks(utterances))
    _write_nist_files(reports, utterances, references)


def write_best_files(folder: Path, utterances: Sequence[ScoredUtterance]) -> tuple[Path, Path]:
    """The hypotheses and references as they were scored, as 1-best files."""
    hypotheses, references = folder / "hypotheses.py", folder / "references.py"
    write_best(hypotheses, {utterance.tag: utterance.hypothesis for utterance in utterances})
    write_best(references, {utterance.tag: utterance.reference for utterance in utterances})
    return hypotheses, references


def _write_nist_files(folder: Path, utterances: Sequence[ScoredUtterance], references: References) -> None:
    said = {utterance.tag: escape_words(utterance.reference) for utterance in utterances}
    heard = {utterance.tag: escape_words(utterance.hypothesis) for utterance in utterances}
    nist.write_trn(folder / "references.trn", said)
    nist.write_trn(folder / "hypotheses.trn", heard)

    def segments(texts: dict[str, str]) -> list[nist.Segment]:
        places = map(references.segments.__getitem__, texts)
        return [
            nist.Segment(at.recording, at.channel, at.speaker, at.start, at.end, text)
            for at, text in zip(places, texts.values(), strict=True)
        ]

    nist.write_stm(folder / "references.stm", segments(said))
    nist.write_spread_ctm(folder / "hypotheses.ctm", segments(heard))
