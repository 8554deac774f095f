"""The jobs behind each result, with their software and compute."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from runtime.errors import DataError
from runtime.formats.text import FilePath, read_text
from runtime.report.notation import format_ranges

VERSION = 1


class Lineage:
    """`jobs` is as in results.json. The page lists each job once, and refers to it by its number."""

    def __init__(self, jobs: Mapping[str, Mapping[str, Any]], rows: Sequence[Mapping[str, Any]]) -> None:
        self.jobs = jobs
        self._rows = {(row["system"], row["test_set"]): row for row in rows}
        self._numbers = {job_id: number for number, job_id in enumerate(jobs, start=1)}

    def row(self, system: str, test_set: str) -> Mapping[str, Any]:
        """What the graph knows of a result."""
        return self._rows.get((system, test_set), {})

    def ids_behind(self, system: str, test_set: str) -> list[str]:
        """The job that scored the result comes last."""
        return self.row(system, test_set).get("jobs", [])

    def numbers(self, ids: Iterable[str]) -> str:
        return format_ranges(self._numbers[job_id] for job_id in ids)

    def compute(self, ids: Iterable[str]) -> dict[str, Any]:
        """Sums over these jobs. Unless `complete`, some of their time is not on record."""
        records = [self.jobs[job_id]["compute"] for job_id in ids]
        known = [record for record in records if record]
        return {
            **{key: sum(record[key] for record in known) for key in ("seconds", "core_seconds", "gpu_seconds")},
            "complete": all(record and record["complete"] for record in records),
        }

    def software(self) -> list[tuple[dict[str, str], list[str]]]:
        """Each set of versions that occurs, with the jobs that ran under it."""
        groups: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for job_id, job in self.jobs.items():
            revision = {"git": job["git_revision"][:12]} if job["git_revision"] else {}
            groups.setdefault(tuple({**(job["versions"] or {}), **revision}.items()), []).append(job_id)
        return [(dict(versions), ids) for versions, ids in groups.items()]


def read_lineage(path: FilePath | None) -> Lineage:
    if path is None:
        return Lineage({}, [])
    try:
        stored = json.loads(read_text(path))
        if stored["version"] == VERSION:
            return Lineage(stored["jobs"], stored["rows"])
    except (ValueError, KeyError, TypeError):
        pass
    raise DataError(f"{path} is no lineage.json of version {VERSION}. The job Report writes one; None does without.")
