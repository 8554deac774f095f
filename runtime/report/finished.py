"""One table of the results of several finished reports."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from runtime.errors import DataError, abridged
from runtime.formats.search_output import read_best
from runtime.formats.text import read_text
from runtime.formats.versions import check_version
from runtime.report.results import FORMAT, SPEED_KEYS, VERSION, Result, digest_references
from runtime.report.sweep import SweepTable
from runtime.report.table import Table

_FIGURES = ("wer", "errors", "words", "substitutions", "deletions", "insertions")


class _Report(NamedTuple):
    name: str
    results: list[Result]
    varied: dict[str, dict[str, str]]  # empty unless it is of a sweep
    sort_by: str | None


def combined_table(paths: Sequence[Path], sort_by: str | None) -> Table:
    """Reports are labelled by name, or by path where names repeat. The table is that of a sweep if one of them is."""
    reports = {path: _read(path) for path in paths}
    names = [report.name for report in reports.values()]
    results: list[Result] = []
    varied = {}
    for path, report in reports.items():
        label = report.name if names.count(report.name) == 1 else str(path)
        origin = {"Report": label} if len(reports) > 1 else {}
        for result in report.results:
            system = f"{label}: {result.system}" if origin else result.system
            results.append(replace(result, system=system))
            varied[system] = origin | report.varied.get(result.system, {"System": result.system})
        sort_by = sort_by or report.sort_by
    test_sets = dict.fromkeys(result.test_set for result in results)
    if sort_by is not None and sort_by not in test_sets:
        raise DataError(f"No report has the test set {sort_by!r}. Sort by one of {abridged(test_sets)}.")
    table = Table(", ".join(dict.fromkeys(names)), results, None, sort_by)
    return SweepTable(table, varied) if any(report.varied for report in reports.values()) else table


def _read(path: Path) -> _Report:
    file = path / "results.json" if path.is_dir() else path
    if path.suffix == ".html" and not path.is_dir():
        file = path.with_name("results.json")
    if not file.exists():
        raise DataError(f"There is no {file}. Name the folder of a finished report, such as output/digits.")
    text = read_text(file)
    try:
        stored = json.loads(text)
        if stored["format"] == FORMAT and stored["rows"]:
            check_version(file, stored["version"], VERSION)
            results = [_result(row, file.parent) for row in stored["rows"]]
            varied = {row["system"]: dict(row["options"]) for row in stored["rows"] if "options" in row}
            return _Report(str(stored["name"]), results, varied, stored.get("sort_by"))
    except DataError:
        raise
    except (ValueError, KeyError, TypeError):
        pass
    raise DataError(f"{file} is not the results.json of a report. Name a report's folder, such as output/digits.")


def _result(row: dict[str, Any], folder: Path) -> Result:
    low, high = map(float, row["wer_interval"])
    figures = {key: row[key] + 0 for key in _FIGURES} | {key: row[key] and float(row[key]) for key in SPEED_KEYS}
    digest = row.get("references_digest")
    if digest is None:  # 0.1.0 wrote it
        file = folder / row["references"]
        digest = digest_references(read_best(file)) if file.exists() else str(file)
    return Result(
        str(row["system"]),
        str(row["test_set"]),
        utterances=[],
        figures=figures | {"wer_interval": (low, high), "characters": row.get("characters")},
        corpus=None,
        normalization=row.get("normalization"),
        references_digest=digest,
        is_tuned_otherwise=row.get("tuned_under_other_normalization", False),
    )
