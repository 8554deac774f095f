"""The stored jobs with which a job can be compared: those of its class that were submitted, however they ended."""

import functools
import os
from typing import NamedTuple

from sisyphus.inspection.likeness import Likeness
from sisyphus.registry import created_jobs
from sisyphus.store.folders import class_name, folder_of, is_cleared, stored_jobs, work_folder
from sisyphus.store.workdir import info_text


class _Stored(NamedTuple):
    id: str
    submitted_at: float
    info: bytes


class Candidates:
    """For the jobs of the class at `path`. Without any there, those of a class with its name that was elsewhere."""

    def __init__(self, path: str, in_graph: set[str]) -> None:
        ids = _uncleared(path + ".") or [
            job for job in _uncleared("") if class_name(job) == class_name(path) and job not in in_graph
        ]
        root = work_folder()
        self._in_graph = in_graph
        self._stored = sorted((_read(root, job) for job in ids), key=lambda stored: -stored.submitted_at)
        self._dropped = [index for index, stored in enumerate(self._stored) if stored.id not in in_graph]
        kept = [index for index, stored in enumerate(self._stored) if stored.id in in_graph]
        self._finished = [index for index in kept if created_jobs[self._stored[index].id]._sis_finished()]
        self._under_way = sorted(set(kept) - set(self._finished))
        self._ids = set(ids)

    def __len__(self) -> int:
        return len(self._stored)

    def likeliest(self, job: str, count: int | None, replaced: dict[str, str]) -> list[str]:
        """All if they are no more than `count`. `replaced` has the jobs that its inputs are known to take over from.

        A job of the graph has usually replaced one that is no longer in it, so those come first, each kind the latest
        first. Unfinished jobs of the graph were probably submitted together with the job, if that has been submitted.
        """
        order = self._dropped + self._finished if job in self._in_graph else self._finished + self._dropped
        if job not in self._ids or job not in self._in_graph or all(self._stored[i].id == job for i in order):
            order += self._under_way
        if count is not None and len(order) > count + (job in self._ids):
            order = self._likeness.nearest(_info_before(job, replaced), order, count + 1)
        return [self._stored[index].id for index in order if self._stored[index].id != job][:count]

    @functools.cached_property
    def _likeness(self) -> Likeness:
        return Likeness([stored.info for stored in self._stored])


def _uncleared(prefix: str) -> list[str]:
    return [job for job in stored_jobs(prefix) if not is_cleared(job)]


def _read(root: str, job: str) -> _Stored:
    """`info` is written at the last submission, and is the one entry that cleanup leaves alone."""
    try:
        with open(f"{root}/{job}/info", "rb", buffering=0) as file:
            return _Stored(job, os.fstat(file.fileno()).st_mtime, file.read())
    except OSError:
        return _Stored(job, 0, b"")


def _info_before(job: str, replaced: dict[str, str]) -> bytes:
    """The job's `info`, were it to read from the jobs that its inputs have replaced."""
    if job not in created_jobs:
        return folder_of(job).read("info") or b""
    text = info_text(created_jobs[job])
    for new in {path.creator.job_id() for path in created_jobs[job]._sis_inputs if path.creator} & replaced.keys():
        text = text.replace(new, replaced[new])
    return text.encode(errors="backslashreplace")
