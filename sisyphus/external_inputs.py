"""Notices files without a creator that were changed in place: a job's id covers their names, not their content."""

import functools
import hashlib
import json
import os
import stat
from collections.abc import Iterable
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.files import write_atomically
from sisyphus.job import Job
from sisyphus.workdir import EXTERNAL_INPUTS, JobFolder

#: Larger files are judged by size and modification time alone.
_LARGEST_DIGESTED = 256 * 1024**2


def external_files(job: Job) -> list[str]:
    """As the recipe names them, which for files inside the setup folder survives moving it."""
    inside = os.path.join(gs.BASE_DIR, "")
    return sorted({path.get_path().removeprefix(inside) for path in job._sis_inputs if path.creator is None})


def record_inputs(folder: JobFolder, names: Iterable[str]) -> None:
    """Note what these files are like now. Folders are left out: they change for too many harmless reasons."""
    files = {}
    for name in names:
        if found := _size_and_time(name):
            files[name] = {"size": found[0], "mtime_ns": found[1], "sha256": _digest(name, *found)}
    if files:
        write_atomically(folder.file(EXTERNAL_INPUTS), json.dumps({"version": 1, "files": files}, indent=1))


def changed_inputs(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """The files that differ from what finished jobs have read, each with those jobs."""
    changed: dict[str, list[Job]] = {}
    for job in jobs:
        names = external_files(job)
        recorded = _recorded(job._sis_folder()) if names else {}
        for name in names:
            if name in recorded and _differs(name, recorded[name]) and job._sis_finished():
                changed.setdefault(name, []).append(job)
    return changed


def _recorded(folder: JobFolder) -> dict[str, Any]:
    try:
        with open(folder.file(EXTERNAL_INPUTS), "rb") as file:
            return json.load(file)["files"]
    except (OSError, ValueError, KeyError):
        return {}


def _differs(name: str, record: dict[str, Any]) -> bool:
    """A file that is gone does not differ: raw data may be removed once it has been processed."""
    found = _size_and_time(name)
    if found is None or found == (record["size"], record["mtime_ns"]):
        return False
    return found[0] != record["size"] or record["sha256"] is None or _digest(name, *found) != record["sha256"]


def _size_and_time(name: str) -> tuple[int, int] | None:
    try:
        found = os.stat(os.path.join(gs.BASE_DIR, name))
    except OSError:
        return None
    return (found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None


@functools.cache
def _digest(name: str, size: int, mtime_ns: int) -> str | None:
    """Computed once for each state of the file, however many jobs read it."""
    path = os.path.join(gs.BASE_DIR, name)
    if size > _LARGEST_DIGESTED or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
