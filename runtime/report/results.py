"""The figures of a report, and the file `results.json`."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.formats.atomic import write_json
from runtime.formats.text import read_text
from runtime.scoring.outputs import write_best_files
from runtime.scoring.results import ScoredUtterance, read_score, totals, wer_interval
from runtime.specs.scoring import ReportRow

FORMAT = "merope-results"
VERSION = 1
_SPEED_KEYS = ("audio_seconds", "compute_seconds", "real_time_factor")


@dataclass(frozen=True)
class Result:
    system: str
    test_set: str
    utterances: Sequence[ScoredUtterance]
    figures: dict[str, Any]  # as in results.json


def load_result(row: ReportRow) -> Result:
    utterances = read_score(row.score)
    stats = json.loads(read_text(row.stats)) if row.stats else {}
    speed = {key: stats.get(key) for key in _SPEED_KEYS}
    figures = {**totals(utterances), "wer_interval": wer_interval(utterances), **speed}
    return Result(row.system, row.test_set, utterances, figures)


def write_results(folder: Path, name: str, results: Sequence[Result]) -> None:
    """Write `results.json` and the 1-best files that it names, so that the folder can be copied as a whole."""
    rows = []
    for number, result in enumerate(results, start=1):
        # Names are free text. The number keeps apart those that differ only in what a file name cannot hold.
        label = re.sub(r"[^A-Za-z0-9+]+", "-", f"{number} {result.system} {result.test_set}")[:100].rstrip("-")
        hypotheses, references = write_best_files(folder / "transcripts" / label, result.utterances)
        rows.append(
            {
                "system": result.system,
                "test_set": result.test_set,
                **result.figures,
                "hypotheses": hypotheses.relative_to(folder).as_posix(),
                "references": references.relative_to(folder).as_posix(),
            }
        )
    write_json(folder / "results.json", {"format": FORMAT, "version": VERSION, "name": name, "rows": rows})
