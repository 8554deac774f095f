"""The whole setup at one moment, in the form that the page polls."""

import contextlib
import dataclasses
import hashlib
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.block import root_blocks
from sisyphus.graph import graph
from sisyphus.inspection.overview import Overview, take_overview
from sisyphus.inspection.rows import JobRow
from sisyphus.inspection.values import output_names
from sisyphus.loader import config_manager
from sisyphus.manager import messages
from sisyphus.registry import created_jobs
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
        overview.jobs = list(map(_without_foreign_log, overview.jobs))
        overview.strays = list(map(_without_foreign_log, overview.strays))
        rows = overview.jobs + overview.strays
        self._rows = {row.id: row for row in rows}
        #: What rarely changes. A page gets it again only when `version` is another.
        self.structure = {"jobs": _describe_jobs(overview)}
        self.version = hashlib.sha256(ascii(self.structure).encode()).hexdigest()[:16]
        self.status: dict[str, Any] = _status(overview, rows, notes) | {"version": self.version}

    def row(self, job_id: str) -> JobRow:
        if job_id not in self._rows:
            raise FileNotFoundError(f"The graph has no job {job_id}.")
        return self._rows[job_id]


class Observer:
    """Looks at the setup only while a page asks.

    Args:
        notes: Gives what is to be shown above the jobs.
        is_last: The manager that serves the view has ended, so it is about to end too.
    """

    def __init__(self, notes: Callable[[], list[str]] = list, is_last: bool = False) -> None:
        self._notes = notes
        self._is_last = is_last
        self._latest: Snapshot | None = None
        self._due = 0.0
        self._looking = threading.Lock()

    def latest(self) -> Snapshot:
        return self._latest or self.snapshot()

    def status(self, known_version: str | None) -> dict[str, Any]:
        """The answer to a page's poll."""
        snapshot = self.snapshot()
        own = {"notes": self._notes() + snapshot.status["notes"], "isLast": self._is_last}
        return snapshot.status | own | ({} if known_version == snapshot.version else snapshot.structure)

    def snapshot(self) -> Snapshot:
        with self._looking:
            if self._latest is None or time.monotonic() >= self._due:
                began = time.thread_time()
                for job in list(created_jobs.values()):
                    job._sis_known_finished = False  # its folder may have been removed
                with _collected_warnings() as warnings:
                    strays = self._latest.overview.strays if self._latest else []
                    overview = take_overview(followed={row.id for row in strays})
                if self._is_last:
                    overview.manager = None
                self._latest = Snapshot(overview, list(dict.fromkeys(warnings)))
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
    logs = (f"{start}{row.task}.{index}" for index in row.workers for start in ("log.", "engine/"))
    if row.failure and not all(map(JobFiles(row.id).serves, logs)):
        excuse = "Its log lies outside the work folder, so it is not shown."
        return dataclasses.replace(row, failure=excuse, error=excuse)
    return row


def _describe_jobs(overview: Overview) -> list[dict[str, Any]]:
    """Inputs are earlier positions in this list. Keys without a value are left out."""
    blocks, outputs = _blocks_by_job(), _outputs_by_job()
    positions: dict[str, int] = {}
    described: list[dict[str, Any]] = []
    for row in overview.jobs + overview.strays:
        fields: dict[str, Any] = {
            "id": row.id,
            "inputs": [positions[job_id] for job_id in row.inputs if job_id in positions],
        }
        if len(described) < len(overview.jobs):
            job = created_jobs[row.id]
            fields |= {
                "aliases": job._sis_alias_links(),
                "title": job.get_vis_name(),
                "block": blocks.get(row.id),
                "outputs": outputs.get(row.id),
                "hasCurves": HISTORY in job._sis_outputs,
            }
        else:  # its alias may lead to its successor by now
            fields |= {"title": min(row.aliases, default=None), "hasCurves": HISTORY in output_names(row.id)}
            fields |= {"isStray": True}
        positions[row.id] = len(described)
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


def _status(overview: Overview, rows: list[JobRow], notes: list[str]) -> dict[str, Any]:
    problems = [f"Missing input: {name}" for name in overview.missing_inputs]
    problems += [*overview.damage, *map(messages.drift, overview.drift)]
    manager = overview.manager
    positions = {row.id: position for position, row in enumerate(rows)}
    return {
        "folder": gs.BASE_DIR,
        "aliasFolder": gs.ALIAS_DIR,
        "outputFolder": gs.OUTPUT_DIR,
        "configs": config_manager.loaded,
        "manager": manager and {name: manager.get(name) for name in ("host", "pid")},
        "notes": notes + messages.abridged(problems),
        "states": [row.state for row in rows],
        "blockers": {positions[row.id]: positions[row.blocked_by] for row in rows if row.blocked_by},
        "activities": {position: found for position, row in enumerate(rows) if (found := _activity(row))},
    }


def _activity(row: JobRow) -> dict[str, Any]:
    """What a job is doing, or why it has stopped."""
    workers = list(row.workers.values())
    if row.state in FAILED:
        return {"task": row.task, "error": row.error}
    if State.RUNNING not in workers:
        return {"task": row.task, "info": row.progress} if State.QUEUE in workers and row.progress else {}
    own_estimate = completed_fraction(created_jobs[row.id]) if row.id in created_jobs else None
    fraction, seconds_left = progress(JobFiles(row.id), finite(own_estimate))
    if fraction is None and len(workers) > 1:
        fraction = workers.count(State.FINISHED) / len(workers)
    info = re.sub(r"^\d+% ?", "", row.progress)
    return {"task": row.task, "fraction": fraction, "secondsLeft": seconds_left, "info": info}
