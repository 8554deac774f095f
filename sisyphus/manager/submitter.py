"""Hands the workers of a job that can start to their engine."""

import collections
import logging
import math
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.rqmt import Rqmt, next_rqmt, normalised
from sisyphus.files import remove, tail, write_atomically
from sisyphus.job import Job
from sisyphus.status import JobStatus, completed_fraction
from sisyphus.store.state import STARTABLE, State
from sisyphus.store.workdir import WorkerId, pickled
from sisyphus.task import Task
from sisyphus.worker.external_inputs import external_files

log = logging.getLogger(__name__)

#: The amounts that grow after an interruption.
_UNITS = {"time": "hours", "mem": "GiB"}


class Submitter:
    def __init__(self, engine: EngineBase) -> None:
        self._engine = engine
        #: Submissions since the worker last showed a log.
        self._unanswered: collections.Counter[WorkerId] = collections.Counter()
        self._submitted: set[WorkerId] = set()
        #: For the next submission of a worker whose raised amounts the scheduler has not granted.
        self._fallbacks: dict[WorkerId, dict[str, float]] = {}

    def submit(self, job: Job, status: JobStatus) -> None:
        task = status.task
        assert task is not None
        wanted, fraction = _wanted(task, self._engine), completed_fraction(job)
        groups: dict[str, tuple[Rqmt, dict[str, Any], list[WorkerId]]] = {}
        for worker in status.workers_in(*STARTABLE):
            if not self._never_starts(worker, task):
                submissions = worker.submissions()
                was_interrupted = status.workers[worker] is not State.RUNNABLE
                usage = self._last_usage(worker, submissions, fraction) if was_interrupted else None
                rqmt = self._rqmt(task, worker, wanted, submissions, usage)
                follows_pause = usage and usage["paused"] and usage["submission"] == len(submissions)
                own_notes = {"after_pause": True} if follows_pause else {}
                groups.setdefault(repr((rqmt, own_notes)), (rqmt, own_notes, []))[2].append(worker)
        job._sis_setup_directory()
        notes = {"wanted": wanted, "completed_fraction": fraction, "external_files": external_files(job)}
        for rqmt, own_notes, workers in groups.values():
            self._engine.submit(Submission(task, workers, rqmt, notes | own_notes))
            self._submitted.update(workers)

    def reconsider(self, status: JobStatus) -> bool:
        """Make workers in QUEUE_ERROR startable again where that can help. Returns whether there were any.

        It can if the worker could ask for less, or if it was an earlier manager, with its settings, that was refused.
        """
        workers = [worker for worker in status.workers_in(State.QUEUE_ERROR) if self._frees(worker, status)]
        for worker in workers:
            remove(worker.file("refused"))
        if workers:
            workers[0].folder.retract_submission(workers[0].task_name, [worker.number for worker in workers])
        return bool(workers)

    def _frees(self, worker: WorkerId, status: JobStatus) -> bool:
        assert status.task is not None
        was_refused = self._engine.worker_state(worker) is State.UNKNOWN
        if was_refused and not worker.has("refused"):  # it has left the queue meanwhile
            return False
        if was_refused and worker not in self._submitted:
            return True
        fallback = self._fallback(status.task, worker)
        if not fallback or not (was_refused or self._engine.withdraw(worker)):
            return False
        self._fallbacks[worker] = fallback
        amounts = " and ".join(f"{name}={amount:.3g} {_UNITS[name]}" for name, amount in fallback.items())
        log.warning(f"Note: {status.task.job.job_id()} is not given what it asked for, and goes back to {amounts}.")
        return True

    def _fallback(self, task: Task, worker: WorkerId) -> dict[str, float]:
        """The amounts that were last granted, or else the recipe's, where they are below those just asked for."""
        try:
            least = next_rqmt(task, _wanted(task, self._engine), [], None)
        except Exception:  # of the recipe or the settings; the next submission reports it
            return {}
        asked, granted = (worker.submissions() or [{}])[-1], worker.last_granted()
        names = [name for name in _UNITS if name in least and isinstance(asked.get(name), (int, float))]
        for amounts in ({name: max(granted[name], least[name]) for name in names}, least):
            if lower := {name: amounts[name] for name in names if amounts[name] < asked[name]}:
                return lower
        return {}

    def _last_usage(self, worker: WorkerId, submissions: list[Rqmt], fraction: float | None) -> dict[str, Any]:
        """A pause only counts as one if the attempt got somewhere. Otherwise its time was too short."""
        usage = {"paused": False, "submission": 0} | worker.usage() | self._engine.cause_of_end(worker)
        began_at = submissions[: usage["submission"]][-1:]
        stood_still = fraction is not None and any(fraction <= (at.get("completed_fraction") or 0) for at in began_at)
        return usage | {"paused": usage["paused"] and not (stood_still or usage.get("out_of_memory"))}

    def _rqmt(
        self, task: Task, worker: WorkerId, wanted: Rqmt, submissions: list[Rqmt], usage: dict[str, Any] | None
    ) -> Rqmt:
        if submissions and usage:  # what was asked for but never granted is nothing to build on
            last, granted = submissions[-1], usage.get("requested_resources", {})
            lower = {name: min(granted[name], last[name]) for name in _UNITS if name in granted and name in last}
            submissions = [*submissions[:-1], last | lower]
        rqmt = next_rqmt(task, wanted, submissions, usage)
        fallback = self._fallbacks.pop(worker, {})
        for name, unit in _UNITS.items():
            if rqmt.get(name, 0) > wanted.get(name, math.inf):
                ceiling = self._engine.engine_for(rqmt).ceilings(rqmt).get(name, math.inf)
                rqmt[name] = min(rqmt[name], max(ceiling, wanted[name]), fallback.get(name, math.inf))
            if submissions and rqmt.get(name, 0) > submissions[-1].get(name, math.inf):
                log.info(f"{task.job.job_id()} now asks for {name}={rqmt[name]:.3g} {unit}")
        return rqmt

    def _never_starts(self, worker: WorkerId, task: Task) -> bool:
        """A worker that dies before it opens its log looks as if it was never submitted. Fail it in the end."""
        self._unanswered[worker] = 1 if worker.has("log") else self._unanswered[worker] + 1
        if self._unanswered[worker] <= gs.MAX_SUBMIT_RETRIES + task.tries:
            return False
        del self._unanswered[worker]
        output = tail(worker.engine_log(), gs.PRINT_ERROR_LINES)
        advice = "The worker never started. Check SIS_COMMAND, worker_wrapper, and that its machine sees this folder."
        write_atomically(worker.file("log"), f"{output}\n{advice}\n".lstrip())
        worker.mark_error()
        return True


def check_submittable(task: Task, engine: EngineBase) -> None:
    """Raises what a submission would, of the job's own faults, and writes nothing."""
    _wanted(task, engine)
    pickled(task.job)


def _wanted(task: Task, engine: EngineBase) -> Rqmt:
    return normalised(engine.engine_for(task.rqmt()).default_rqmt | task.rqmt())
