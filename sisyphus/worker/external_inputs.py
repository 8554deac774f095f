"""Notices inputs that were changed in place: a job's id covers their names, not their content.

Those are files without a creator, and the outputs of a job that `--repair` has run again.
"""

import functools
import hashlib
import itertools
import json
import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sisyphus import global_settings as gs
from sisyphus.files import remove, write_atomically
from sisyphus.job import Job
from sisyphus.store.ownership import other_owner
from sisyphus.store.workdir import EXTERNAL_INPUTS, REMADE_INPUTS, JobFolder, link_name

#: Larger inputs are judged by size and modification time alone.
_LARGEST_DIGESTED = 256 * 1024**2
#: A folder with more entries is not watched: every start of the manager would have to look at them all.
_MOST_ENTRIES = 5000
#: A job with this attribute may get its input under another path, but then with the same content. Others may get a new
#: version of a tool, for example, under one `hash_overwrite`.
_SAME_CONTENT = "watch_replaced_inputs"
_UNLIKE_ANY = {"size": -1, "mtime_ns": 0, "sha256": None}


class _Look(NamedTuple):
    """A file, or all files of a folder taken together."""

    location: str
    #: Relative to the folder; None for a file.
    members: tuple[str, ...] | None
    size: int
    mtime_ns: int


def external_files(job: Job) -> list[str]:
    """As the recipe names them, which for files inside the setup folder survives moving it."""
    inside = os.path.join(gs.BASE_DIR, "")
    return sorted({path.get_path().removeprefix(inside) for path in job._sis_inputs if path.creator is None})


def record_inputs(folder: JobFolder, names: Iterable[str]) -> None:
    """Note what these files and folders are like now."""
    _write_record(folder.file(EXTERNAL_INPUTS), _described(names))


def accept_changes(job: Job) -> None:
    """Declare that the job's results fit its inputs as they are now. Another setup's job is left as it is."""
    file = _acceptance(job) if other_owner(job.job_id()) else job._sis_folder().file(EXTERNAL_INPUTS)
    os.makedirs(os.path.dirname(file), exist_ok=True)
    _write_record(file, _described(external_files(job)))
    if not other_owner(job.job_id()):
        remove(job._sis_folder().file(REMADE_INPUTS))


def record_before_remaking(folder: JobFolder, names: Iterable[str], doubt_lost: bool) -> None:
    """Note what these inputs of a finished job are like, before their creator runs again.

    With `doubt_lost`, one that can no longer be compared counts as changed, however it turns out.
    """
    file, names = folder.file(REMADE_INPUTS), list(names)
    lost = dict.fromkeys(names if doubt_lost else (), _UNLIKE_ANY)
    _write_record(file, lost | _described(names) | _recorded(file))


def _described(names: Iterable[str]) -> dict[str, Any]:
    looks = {name: look for name in names if (look := _look_at(name))}
    return {name: {"size": at.size, "mtime_ns": at.mtime_ns, "sha256": _digest(at)} for name, at in looks.items()}


def _write_record(file: str, files: dict[str, Any]) -> None:
    if files:
        write_atomically(file, json.dumps({"version": 1, "files": files}, indent=1))


def _acceptance(job: Job) -> str:
    """Where this setup notes the inputs that it has accepted for another's job."""
    return os.path.join(gs.BASE_DIR, "log", "accepted", f"{link_name(job.job_id())}.json")


def changed_inputs(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """The files that differ from what finished jobs have read, each with those jobs."""
    changed: dict[str, list[Job]] = {}
    look_at = functools.cache(_look_at)
    for job in jobs:
        names = external_files(job)
        recorded = _recorded(job._sis_folder().file(EXTERNAL_INPUTS)) if names else {}
        if recorded and (accepted := _recorded(_acceptance(job))) and other_owner(job.job_id()):
            recorded = accepted
        replaced = [recorded[name] for name in recorded.keys() - names] if getattr(job, _SAME_CONTENT, False) else []
        for name in names:
            records = [recorded[name]] if name in recorded else replaced
            if records and all(_differs(look_at(name), record) for record in records) and job._sis_finished():
                changed.setdefault(name, []).append(job)
        for name, record in _remade_inputs(job).items():
            if _differs(look_at(name), record) and not other_owner(job.job_id()):
                changed.setdefault(name, []).append(job)
    return changed


def _remade_inputs(job: Job) -> dict[str, Any]:
    file = job._sis_folder().file(REMADE_INPUTS)
    return _recorded(file) if os.access(file, os.F_OK) else {}  # an exception for each job would cost more


def _recorded(record: str) -> dict[str, Any]:
    try:
        with open(record, "rb") as file:
            return json.load(file)["files"]
    except (OSError, ValueError, KeyError):
        return {}


def _differs(look: _Look | None, record: dict[str, Any]) -> bool:
    """What is gone does not differ: raw data may be removed once it has been processed."""
    if look is None or (look.size, look.mtime_ns) == (record["size"], record["mtime_ns"]):
        return False
    return look.size != record["size"] or record["sha256"] is None or _digest(look) != record["sha256"]


def _look_at(name: str) -> _Look | None:
    location = os.path.join(gs.BASE_DIR, name)
    try:
        found = os.stat(location)
        if stat.S_ISDIR(found.st_mode):
            return _look_into(location)
    except OSError:
        return None
    return _Look(location, None, found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None


def _look_into(folder: str) -> _Look | None:
    """A git checkout, or a folder around the work folder, changes for too many harmless reasons to be watched."""
    work, inside = os.path.realpath(os.path.join(gs.BASE_DIR, gs.WORK_DIR)), os.path.join(os.path.realpath(folder), "")
    if os.path.exists(os.path.join(folder, ".git")) or os.path.join(work, "").startswith(inside):
        return None
    entries = list(itertools.islice(_entries_under(folder), _MOST_ENTRIES + 1))
    if len(entries) > _MOST_ENTRIES or not (files := [entry for entry in entries if entry.is_file()]):
        return None
    members = tuple(sorted(os.path.relpath(file.path, folder) for file in files))
    size, newest = sum(file.stat().st_size for file in files), max(file.stat().st_mtime_ns for file in files)
    return _Look(folder, members, size, newest)


def _entries_under(folder: str) -> Iterator[os.DirEntry]:
    """Without hidden entries and compiled Python, which appear by merely using a folder."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and entry.name != "__pycache__":
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    yield from _entries_under(entry.path)


@functools.cache
def _digest(look: _Look) -> str | None:
    """Computed once for each state of the input, however many jobs read it."""
    if look.size > _LARGEST_DIGESTED:
        return None
    try:
        if look.members is None:
            return _file_digest(look.location)
        listing = [(member, _file_digest(os.path.join(look.location, member))) for member in look.members]
    except OSError:
        return None
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def _file_digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**18):
            digest.update(block)
    return digest.hexdigest()
