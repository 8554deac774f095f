"""The state of all that the targets need, kept up to date by looking only at what can have changed.

A survey writes nothing. It never looks behind a finished job, and never at a finished job twice.
"""

import collections
import os
import time
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.errors import describe_briefly
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath, creators
from sisyphus.status import JobStatus, job_status
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId
from sisyphus.targets import Target
from sisyphus.task import Task

Consumer = Job | Target

_WAITING = JobStatus(State.WAITING)
_FINISHED = JobStatus(State.FINISHED)


class Survey:
    """Call `refresh`, then read the attributes. The list of targets may grow meanwhile."""

    def __init__(self, targets: list[Target], engine: EngineBase) -> None:
        self.engine = engine
        #: Every unfinished job that a target needs, and the finished jobs that those or the targets read.
        self.statuses: dict[Job, JobStatus] = {}
        self.counts: collections.Counter[State] = collections.Counter()
        #: The jobs that are neither waiting nor finished.
        self.active: dict[Job, JobStatus] = {}
        #: Targets that still lack a path.
        self.open_targets: dict[Target, None] = {}
        #: Files without a creator that are needed and not there.
        self.missing_inputs: set[AbstractPath] = set()
        #: Files that a finished job should have left, with a consumer and the time at which they were first missed.
        self.missing_outputs: dict[AbstractPath, tuple[Consumer, float]] = {}

        self._targets = targets
        self._targets_seen = 0
        self._changes: dict[Job, JobStatus] = {}
        self._ready_targets: list[Target] = []
        self._stale: dict[Consumer, None] = {}
        self._unconfirmed: dict[Consumer, list[AbstractPath]] = {}  # inputs not yet seen to be ready
        self._waiting_for_job: dict[Job, list[Consumer]] = {}
        self._waiting_for_path: dict[AbstractPath, set[Consumer]] = {}  # paths that only polling can tell about
        self._given_up: set[Job] = set()
        self._tasks: dict[Job, list[Task]] = {}
        self._by_folder: dict[str, Job] = {}

    def refresh(self, changed: Iterable[WorkerId] = ()) -> None:
        """Take in new targets and the workers that the engine reported, and follow up the consequences."""
        self.look_again(self._by_folder[worker.job_path] for worker in changed if worker.job_path in self._by_folder)
        while self._stale or self._targets_seen < len(self._targets):
            for target in self._targets[self._targets_seen :]:
                self._targets_seen += 1
                self.open_targets[target] = None
                self._discover(target, target.required)
            stale, self._stale = self._stale, {}
            for consumer in stale:
                self._examine(consumer)

    def look_again(self, jobs: Iterable[Job]) -> None:
        """Have the next `refresh` examine these jobs."""
        self._stale.update(dict.fromkeys(jobs))

    def resubmitted(self, job: Job) -> None:
        """Have the next `refresh` report the job as changed, even if its worker has died again by then."""
        self._changes.setdefault(job, self.statuses[job])
        self._stale[job] = None

    def sweep(self) -> None:
        """Have the next `refresh` examine all that can change without notice."""
        self.look_again(job for job, status in self.active.items() if set(status.workers.values()) != {State.QUEUE})
        self.missing_inputs = {path for path in self.missing_inputs if not says_available(path)}
        for path in [path for path in self._waiting_for_path if says_available(path)]:
            self._stale.update(dict.fromkeys(self._waiting_for_path.pop(path)))

    def take_changes(self) -> dict[Job, JobStatus]:
        """The jobs that became or were active, and changed since the last call, each with its status before."""
        changes, self._changes = self._changes, {}
        return changes

    def take_ready_targets(self) -> list[Target]:
        ready, self._ready_targets = self._ready_targets, []
        return ready

    def fail(self, job: Job, error: Exception) -> None:
        """Give up on a job whose code raised in the manager, or that the engine refused."""
        self._given_up.add(job)
        self._set(job, JobStatus(State.ERROR, message=describe_briefly(error, gs.BASE_DIR)))

    def _discover(self, consumer: Consumer, paths: Iterable[AbstractPath]) -> None:
        """Start to follow the paths that a consumer needs, and all unfinished jobs behind them."""
        stack = [(consumer, list(paths))]
        while stack:
            consumer, needed = stack.pop()
            self._unconfirmed[consumer] = needed
            self._stale[consumer] = None
            self.missing_inputs.update(path for path in needed if not path.creator and not says_available(path))
            for job in creators(needed):
                if job not in self.statuses:
                    status = self.statuses[job] = _FINISHED if job._sis_finished() else _WAITING
                    self.counts[status.state] += 1
                    if status is _WAITING:
                        stack.append((job, list(job._sis_awaited())))

    def _examine(self, consumer: Consumer) -> None:
        if isinstance(consumer, Target):
            if consumer in self.open_targets and self._inputs_ready(consumer):
                del self.open_targets[consumer]
                self._ready_targets.append(consumer)
        elif self.statuses[consumer] is not _FINISHED and consumer not in self._given_up:
            try:
                self._examine_job(consumer)
            except Exception as error:
                self.fail(consumer, error)

    def _examine_job(self, job: Job) -> None:
        if job not in self._tasks:
            if not self._inputs_ready(job) or self._asks_for_more(job):
                return
            self._tasks[job] = job._sis_tasks()
            self._by_folder[job._sis_path(abspath=True)] = job
        status = _FINISHED if job._sis_finished() else job_status(job, self._tasks[job], self.engine)
        if status.state is State.FINISHED:
            self._finish(job)
        else:
            self._set(job, status)

    def _asks_for_more(self, job: Job) -> bool:
        known = job._sis_awaited()
        job.update()
        if added := job._sis_awaited() - known:
            self._discover(job, added)
        return bool(added)

    def _finish(self, job: Job) -> None:
        job._sis_known_finished = True
        self._set(job, _FINISHED)
        del self._tasks[job], self._by_folder[job._sis_path(abspath=True)]
        self._stale.update(dict.fromkeys(self._waiting_for_job.pop(job, ())))

    def _set(self, job: Job, status: JobStatus) -> None:
        before = self.statuses[job]
        if status != before:
            self._changes.setdefault(job, before)
            self.counts[before.state] -= 1
            self.counts[status.state] += 1
            self.statuses[job] = self.active[job] = status
            if status is _FINISHED:
                del self.active[job]

    def _inputs_ready(self, consumer: Consumer) -> bool:
        """If not, the consumer is examined again once the input that it stopped at may be ready."""
        paths = self._unconfirmed.get(consumer, [])
        while paths and self._is_ready(paths[-1], consumer):
            paths.pop()
        if not paths:
            self._unconfirmed.pop(consumer, None)
            return True
        path = paths[-1]
        unfinished = path.creator is not None and self.statuses[path.creator] is not _FINISHED
        if path.creator and unfinished:
            self._waiting_for_job.setdefault(path.creator, []).append(consumer)
        if not unfinished or not _follows_creator(path):
            self._waiting_for_path.setdefault(path, set()).add(consumer)
        return False

    def _is_ready(self, path: AbstractPath, consumer: Consumer) -> bool:
        if path.creator is None:
            return path.available()
        finished = self.statuses[path.creator] is _FINISHED
        if not (finished if _follows_creator(path) else finished or path.available()):
            return False
        optional = isinstance(consumer, Job) and not gs.TASK_INPUTS_MUST_BE_AVAILABLE
        if optional or os.path.exists(path.get_path()):
            self.missing_outputs.pop(path, None)
            return _follows_creator(path) or path.available()
        if finished:
            self.missing_outputs.setdefault(path, (consumer, time.monotonic()))
        return False


def _follows_creator(path: AbstractPath) -> bool:
    """Whether the path is available exactly when its job has finished."""
    return path.creator is not None and not path._available and type(path.creator).path_available is Job.path_available


def says_available(path: AbstractPath) -> bool:
    """An exception in the user's test counts as yes: examining the consumer then reports it."""
    try:
        return path.available()
    except Exception:
        return True
