"""Hands the workers of a job that can start to their engine."""

import collections
import logging
import math

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.rqmt import Rqmt, next_rqmt, normalised
from sisyphus.files import tail, write_atomically
from sisyphus.job import Job
from sisyphus.status import JobStatus, completed_fraction
from sisyphus.store.state import STARTABLE, State
from sisyphus.store.workdir import WorkerId
from sisyphus.task import Task
from sisyphus.worker.external_inputs import external_files

log = logging.getLogger(__name__)


class Submitter:
    def __init__(self, engine: EngineBase) -> None:
        self._engine = engine
        #: Submissions since the worker last showed a log.
        self._unanswered: collections.Counter[WorkerId] = collections.Counter()

    def submit(self, job: Job, status: JobStatus) -> None:
        task = status.task
        assert task is not None
        engine = self._engine.engine_for(task.rqmt())
        wanted = normalised(engine.default_rqmt | task.rqmt())
        groups: dict[str, tuple[Rqmt, list[WorkerId]]] = {}
        for worker in status.workers_in(*STARTABLE):
            if not self._never_starts(worker, task):
                rqmt = self._rqmt(task, worker, wanted, interrupted=status.workers[worker] is not State.RUNNABLE)
                groups.setdefault(repr(rqmt), (rqmt, []))[1].append(worker)
        job._sis_setup_directory()
        notes = {"wanted": wanted, "completed_fraction": completed_fraction(job), "external_files": external_files(job)}
        for rqmt, workers in groups.values():
            self._engine.submit(Submission(task, workers, rqmt, notes))

    def _rqmt(self, task: Task, worker: WorkerId, wanted: Rqmt, interrupted: bool) -> Rqmt:
        submissions = worker.submissions()
        usage = worker.usage() | self._engine.cause_of_end(worker) if interrupted else None
        rqmt = next_rqmt(task, wanted, submissions, usage)
        for name, unit in (("time", "hours"), ("mem", "GiB")):
            if rqmt.get(name, 0) > wanted.get(name, math.inf):
                ceiling = self._engine.engine_for(rqmt).ceilings(rqmt).get(name, math.inf)
                rqmt[name] = min(rqmt[name], max(ceiling, wanted[name]))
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
