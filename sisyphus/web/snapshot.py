"""The whole setup at one moment, in the form that the page polls."""

import contextlib
import dataclasses
import hashlib
import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.block import root_blocks
from sisyphus.graph import graph
from sisyphus.identity import created_jobs
from sisyphus.inspection.overview import JobRow, Overview, take_overview
from sisyphus.loader import config_manager
from sisyphus.manager import messages
from sisyphus.status import completed_fraction
from sisyphus.store.state import FAILED, State
from sisyphus.targets import OutputLink
from sisyphus.web.files import JobFiles, finite
from sisyphus.web.training import HISTORY, progress

#: However many pages are open, looking at the setup takes at most this share of the time.
_BUSY_SHARE = 0.1


class Snapshot:
    def __init__(self, overview: Overview, notes: list[str]) -> None:
        self.overview = overview
        self._rows = {row.id: _without_foreign_log(row) for row in overview.jobs}
        overview.jobs = list(self._rows.values())
        #: What rarely changes. A page gets it again only when `version` is another.
        self.structure = {"jobs": _describe_jobs(overview.jobs)}
        self.version = hashlib.sha256(ascii(self.structure).encode()).hexdigest()[:16]
        self.status = _status(overview, notes) | {"version": self.version}

    def row(self, job_id: str) -> JobRow:
        if job_id not in self._rows:
            raise FileNotFoundError(f"The graph has no job {job_id}.")
        return self._rows[job_id]


class Observer:
    """Looks at the setup only while a page asks. `notes` are shown with each snapshot."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._latest: Snapshot | None = None
        self._due = 0.0
        self._looking = threading.Lock()

    def latest(self) -> Snapshot:
        return self._latest or self.snapshot()

    def snapshot(self) -> Snapshot:
        with self._looking:
            if self._latest is None or time.monotonic() >= self._due:
                began = time.thread_time()
                for job in list(created_jobs.values()):
                    job._sis_known_finished = False  # its folder may have been removed
                with _collected_warnings() as warnings:
                    overview = take_overview()
                self._latest = Snapshot(overview, [*self._notes, *dict.fromkeys(warnings)])
                cost = time.thread_time() - began
                self._due = time.monotonic() + max(gs.WAIT_PERIOD_BETWEEN_CHECKS, cost / _BUSY_SHARE)
            return self._latest


@contextlib.contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """Such as that the queue cannot be read. They belong beside the states, not in the terminal at each look."""
    warnings: list[str] = []

    def divert(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.levelno < logging.WARNING

    for handler in logging.root.handlers:
        handler.addFilter(divert)
    try:
        yield warnings
    finally:
        for handler in logging.root.handlers:
            handler.removeFilter(divert)


def _without_foreign_log(row: JobRow) -> JobRow:
    """A failure quotes the end of a log, wherever that leads."""
    if row.failure and not all(map(JobFiles(row.id).serves, (f"log.{row.task}.{index}" for index in row.workers))):
        return dataclasses.replace(row, failure="Its log lies outside the work folder, so it is not shown.")
    return row


def _describe_jobs(rows: list[JobRow]) -> list[dict[str, Any]]:
    """Inputs are positions in this list. Keys without a value are left out."""
    positions = {row.id: position for position, row in enumerate(rows)}
    blocks, outputs = _blocks_by_job(), _outputs_by_job()
    described = []
    for row in rows:
        job = created_jobs[row.id]
        fields = {
            "id": row.id,
            "inputs": [positions[job_id] for job_id in row.inputs if job_id in positions],
            "aliases": [os.path.join(prefix, alias) for alias in row.aliases for prefix in job._sis_alias_prefixes],
            "title": job.get_vis_name(),
            "block": blocks.get(row.id),
            "outputs": outputs.get(row.id),
            "hasCurves": HISTORY in job._sis_outputs,
        }
        described.append({name: value for name, value in fields.items() if value})
    return described


def _blocks_by_job() -> dict[str, list[str]]:
    """The names of the blocks around each job, from the outside in. Of several places, the first counts."""
    found: dict[str, list[str]] = {}
    pending = [(block, [str(block.name)]) for block in reversed(root_blocks)]
    while pending:
        block, names = pending.pop()
        for job_id in block.jobs:
            found.setdefault(job_id, names)
        pending += [(child, [*names, str(child.name)]) for child in reversed(block.children)]
    return found


def _outputs_by_job() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for target in graph.targets:
        if isinstance(target, OutputLink) and target.path.creator:
            found.setdefault(target.path.creator.job_id(), []).append(os.path.join(target.prefix, target.name))
    return found


def _status(overview: Overview, notes: list[str]) -> dict[str, Any]:
    problems = [f"Missing input: {name}" for name in overview.missing_inputs]
    problems += [*overview.damage, *map(messages.drift, overview.drift)]
    manager = overview.manager
    return {
        "folder": gs.BASE_DIR,
        "configs": config_manager.loaded,
        "manager": manager and {name: manager.get(name) for name in ("host", "pid")},
        "notes": notes + messages.abridged(problems),
        "states": [row.state for row in overview.jobs],
        "activities": {position: found for position, row in enumerate(overview.jobs) if (found := _activity(row))},
    }


def _activity(row: JobRow) -> dict[str, Any]:
    """What a job is doing, or why it has stopped."""
    workers = list(row.workers.values())
    if row.state in FAILED:
        return {"task": row.task, "error": row.last_error()}
    if State.RUNNING not in workers:
        return {}
    fraction, seconds_left = progress(JobFiles(row.id), finite(completed_fraction(created_jobs[row.id])))
    if fraction is None and len(workers) > 1:
        fraction = workers.count(State.FINISHED) / len(workers)
    info = re.sub(r"^\d+% ?", "", row.progress)
    return {"task": row.task, "fraction": fraction, "secondsLeft": seconds_left, "info": info}
