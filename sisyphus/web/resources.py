"""What each worker of a job asked for, and what it used."""

import contextlib
from typing import Any

from sisyphus.engines.rqmt import normalised
from sisyphus.inspection.logs import Log
from sisyphus.inspection.rows import JobRow
from sisyphus.registry import created_jobs
from sisyphus.store.state import State
from sisyphus.store.workdir import parse_record
from sisyphus.web.files import JobFiles, finite

_AMOUNTS = ("cpu", "gpu", "mem", "time")


def tasks(row: JobRow, files: JobFiles, logs: list[Log]) -> list[dict[str, Any]]:
    """Each with its workers. Amounts are in cores, GPUs, GiB and hours, and belong to the latest attempt."""
    records = files.records(("submit_log.", "usage."))
    submissions = _submissions(records)
    found = _planned(row) or {log.task: {} for log in logs}  # either has the tasks in their order
    for name, index in submissions:
        found.setdefault(name, {}).setdefault(index, {})
    described = []
    for name, planned in found.items():
        workers = []
        for index, rqmt in sorted(planned.items()):
            attempts = submissions.get((name, index), [])
            usage = parse_record(records.get(f"usage.{name}.{index}", b"").decode(errors="replace"))
            worker = {"index": index, "state": _state(row, files, name, index), "attempts": len(attempts)}
            worker["requested"] = {amount: finite([rqmt, *attempts][-1].get(amount)) for amount in _AMOUNTS}
            workers.append(worker | _used(usage if isinstance(usage, dict) else {}))
        described.append({"name": name, "workers": workers})
    return described


def _planned(row: JobRow) -> dict[str, dict[int, dict[str, Any]]]:
    """A job can be asked for its tasks only while its inputs are there."""
    if row.task is not None:
        with contextlib.suppress(Exception):  # the job's own code
            planned = created_jobs[row.id]._sis_tasks()
            return {task.name(): dict.fromkeys(task.task_ids(), normalised(task.rqmt())) for task in planned}
    return {}


def _submissions(records: dict[str, bytes]) -> dict[tuple[str, int], list[dict[str, Any]]]:
    found: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for name, content in records.items():
        kind, _, task = name.partition(".")
        for line in content.decode(errors="replace").splitlines() if kind == "submit_log" else ():
            match parse_record(line):
                case (list(indices), dict(rqmt)):
                    for index in indices:
                        found.setdefault((task, index), []).append(rqmt)
    return found


def _state(row: JobRow, files: JobFiles, task: str, index: int) -> State:
    if task == row.task and index in row.workers:
        return row.workers[index]
    is_done = row.state is State.FINISHED or files.read_loose(f"finished.{task}.{index}", 1 << 10) is not None
    return State.FINISHED if is_done else State.WAITING


def _used(usage: dict[str, Any]) -> dict[str, Any]:
    peak = usage["max"] if isinstance(usage.get("max"), dict) else {}
    percent = finite(peak.get("cpu"))
    return {
        "used": {
            "cpu": percent / 100 if percent else None,  # a short task is never sampled
            "mem": finite(peak.get("rss")),
            "time": finite(usage.get("used_time")),
        },
        "host": str(usage.get("host", "")),
        "outOfMemory": bool(usage.get("out_of_memory")),
    }
