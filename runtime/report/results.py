"""The figures of a report, and the file `results.json`."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runtime.formats.atomic import write_json
from runtime.formats.text import FilePath, read_text
from runtime.progress import with_progress
from runtime.report.lineage import Lineage
from runtime.scoring.measures import Measure, measure_of
from runtime.scoring.outputs import write_best_files
from runtime.scoring.results import ScoredUtterance, compare, read_score, totals, wer_interval
from runtime.scoring.statistics import SIGNIFICANCE_LEVEL
from runtime.specs.configs.scoring import ReportConfig
from runtime.specs.scoring import ReportRow

FORMAT = "merope-results"
VERSION = 1
SPEED_KEYS = ("audio_seconds", "compute_seconds", "real_time_factor")


@dataclass(frozen=True)
class Result:
    system: str
    test_set: str
    utterances: Sequence[ScoredUtterance]
    figures: dict[str, Any]  # as in results.json
    corpus: FilePath | None
    comparison: dict[str, Any] | None = None  # with the baseline, as in results.json
    normalization: dict[str, Any] | None = None  # None if it is not on record
    references_digest: str = ""
    is_tuned_otherwise: bool = False  # whether a choice behind it was made under another normalisation

    def is_comparable(self, other: "Result") -> bool:
        return (self.normalization, self.references_digest) == (other.normalization, other.references_digest)

    @property
    def measure(self) -> Measure:
        is_split = bool(self.normalization and self.normalization.get("split_characters"))
        return measure_of(is_split, self.figures["words"], self.figures.get("characters"))

    @property
    def is_significant(self) -> bool:
        return self.comparison is not None and self.comparison["p_value"] < SIGNIFICANCE_LEVEL


def load_results(rows: Sequence[ReportRow], baseline: str | None, lineage: Lineage | None = None) -> list[Result]:
    results = [_load(row, lineage or Lineage({}, [])) for row in with_progress(rows, "results", len(rows))]
    baselines = {result.test_set: result for result in results if result.system == baseline}
    return [replace(result, comparison=_compare(baselines.get(result.test_set), result)) for result in results]


def by_test_set(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.test_set, []).append(result)
    return groups


def digest_references(texts: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()[:16]


def _load(row: ReportRow, lineage: Lineage) -> Result:
    utterances, normalization = read_score(row.score)
    stats = json.loads(read_text(row.stats)) if row.stats else {}
    speed = {key: stats.get(key) for key in SPEED_KEYS}
    figures = {**totals(utterances), "wer_interval": wer_interval(utterances), **speed}
    in_graph = lineage.row(row.system, row.test_set)
    return Result(
        row.system,
        row.test_set,
        utterances,
        figures,
        row.corpus,
        normalization=in_graph.get("normalization") if normalization is None else normalization,
        references_digest=digest_references({each.tag: each.reference_markup or each.reference for each in utterances}),
        is_tuned_otherwise=in_graph.get("tuned_under_other_normalization", False),
    )


def _compare(baseline: Result | None, result: Result) -> dict[str, Any] | None:
    if baseline is None or baseline is result or not baseline.is_comparable(result):
        return None
    return {"baseline": baseline.system, **compare(baseline.utterances, result.utterances)}


def write_results(folder: Path, config: ReportConfig, results: Sequence[Result], lineage: Lineage) -> None:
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
                **({"options": config.varied[result.system]} if config.varied else {}),
                **result.figures,
                "normalization": result.normalization,
                "references_digest": result.references_digest,
                "tuned_under_other_normalization": result.is_tuned_otherwise,
                "comparison": result.comparison,
                "jobs": lineage.ids_behind(result.system, result.test_set),
                "hypotheses": hypotheses.relative_to(folder).as_posix(),
                "references": references.relative_to(folder).as_posix(),
            }
        )
    content = {"format": FORMAT, "version": VERSION, "name": config.name, "sort_by": config.sort_by}
    write_json(folder / "results.json", content | {"rows": rows, "jobs": lineage.jobs})
