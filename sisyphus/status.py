"""Looks at the folder of a job whose inputs are available, and at the engine, to find out where the job stands."""

import dataclasses
import functools
import math
import os
import time
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.job import Job
from sisyphus.localengine import LocalEngine
from sisyphus.machine import host_name
from sisyphus.store.folders import folder_of, known_workers
from sisyphus.store.locks import Lock
from sisyphus.store.state import BUSY, Observation, State, submissions_without_progress, task_state, worker_state
from sisyphus.store.workdir import WorkerId
from sisyphus.task import Task

#: Seconds after its last sign of life until a worker that cannot be asked counts as dead.
_HEARTBEAT_TIMEOUT = 100


@dataclasses.dataclass(frozen=True)
class JobStatus:
    state: State
    #: The first unfinished task, and the state of each of its workers.
    task: Task | None = None
    workers: dict[WorkerId, State] = dataclasses.field(default_factory=dict)
    #: What went wrong in the manager or the scheduler, where there is no log to tell.
    #: For a job that is queued or running, what is unusual about that.
    message: str = ""

    def workers_in(self, *states: State) -> list[WorkerId]:
        return [worker for worker, state in self.workers.items() if state in states]

    @property
    def busy(self) -> bool:
        """A worker is queued or running. That can be so in a failed array too."""
        return not BUSY.isdisjoint(self.workers.values())


def job_status(job: Job, tasks: list[Task], engine: EngineBase) -> JobStatus:
    entries = job._sis_folder().entries()
    status = JobStatus(State.FINISHED)
    if "finished.tar.gz" in entries:  # a manager has just packed the markers
        return status
    for task in tasks:
        workers = {worker: worker_state(_observe(worker, task, entries, engine)) for worker in task.workers()}
        if (state := task_state(workers.values())) is not State.FINISHED:
            status = JobStatus(state, task, workers, scheduler_message(workers, state, engine))
            break
    on_hold = job._sis_hold_job or "hold" in entries
    return JobStatus(State.HOLD) if on_hold and status.task and not status.busy else status


def scheduler_message(workers: dict[WorkerId, State], state: State, engine: EngineBase) -> str:
    """About the workers that are in the task's `state`."""
    if state is not State.QUEUE_ERROR and state not in BUSY:
        return ""
    concerned = [worker for worker in workers if workers[worker] is state]
    return engine.complaint(concerned) or (concerned[0].refusal() if state is State.QUEUE_ERROR else "")


def completed_fraction(job: Job) -> float | None:
    """The job's own estimate. It reads files that a worker is writing, so it may fail at any time."""
    try:
        fraction = job.completed_fraction()
        return None if fraction is None or math.isnan(fraction) else float(fraction)
    except Exception:
        return None


def _observe(worker: WorkerId, task: Task, entries: set[str], engine: EngineBase) -> Observation:
    finished, error, started, locked = (worker.entry(kind) in entries for kind in ("finished", "error", "log", "lock"))
    in_engine = engine.worker_state(worker)
    if (finished or error) and in_engine is State.RUNNING and Lock(worker.file("lock")).is_held():
        finished = error = False  # it has yet to let go of the folder
    alive = out_of_retries = False
    if (started or locked) and not (finished or error) and in_engine is State.UNKNOWN:
        submissions = worker.submissions()
        alive = is_alive(worker, submissions)
        # The worker may have ended properly since the folder was listed. A newer log is that of one just starting.
        finished, error, started = worker.has("finished"), worker.has("error"), started and worker.has("log")
        if not alive:
            fruitless = submissions_without_progress(submissions, completed_fraction(task.job))
            out_of_retries = fruitless - worker.spent_tries() > gs.MAX_SUBMIT_RETRIES
    refused = worker.entry("refused") in entries
    return Observation(finished, error, in_engine, alive, started, out_of_retries, task.resumeable(), refused)


def is_alive(worker: WorkerId, submissions: list[dict[str, Any]]) -> bool:
    """For a worker that the engine does not know: started by an earlier manager, by hand, or by RWTH's Sisyphus."""
    lock = Lock(worker.file("lock"))
    if lock.is_held():
        return True
    if worker.has("lock"):
        left_the_scheduler = bool(submissions) and submissions[-1].get("engine_name") != "local"
        if left_the_scheduler or lock.holder().get("host") in (host_name(), None):
            return False
    try:
        last_sign = max(os.path.getmtime(worker.file(kind)) for kind in ("usage", "log"))
    except FileNotFoundError:
        return False
    # The file server's clock may be ahead of ours. A sign is at least as old as our first sight of it.
    first_seen = _first_sight(worker, last_sign)
    return max(time.time() - last_sign, time.monotonic() - first_seen) < _HEARTBEAT_TIMEOUT


@functools.lru_cache(maxsize=100_000)
def _first_sight(worker: WorkerId, sign: float) -> float:
    return time.monotonic()


def is_live(job_id: str, engine: EngineBase) -> bool:
    """Whether a worker of the job is queued or running, or may be, whoever started it."""
    folder = folder_of(job_id)
    return any(_is_live(worker, engine) for worker in known_workers(folder))


def why_in_doubt(job_id: str, engine: EngineBase) -> str:
    """For a job that only counts as live because its queue cannot be seen from here."""
    return next(filter(None, (_doubt(worker, engine) for worker in known_workers(folder_of(job_id)))), "")


def _is_live(worker: WorkerId, engine: EngineBase) -> bool:
    if worker.has("finished") or worker.has("error"):
        return Lock(worker.file("lock")).is_held()  # being run again by hand
    if engine.worker_state(worker) is not State.UNKNOWN or is_alive(worker, worker.submissions()):
        return True
    return bool(_doubt(worker, engine))


def _doubt(worker: WorkerId, engine: EngineBase) -> str:
    """A scheduler shows each user only their own jobs, and the local engine sees no scheduler at all."""
    last = (worker.submissions() or [{}])[-1]
    is_over = any(map(worker.has, ("finished", "error", "refused"))) or worker.folder.is_finished()
    if is_over or last.get("engine_name", "local") == "local" or engine.worker_state(worker) is not State.UNKNOWN:
        return ""
    record = os.stat(worker.folder.file(f"submit_log.{worker.task_name}"))
    if (user := last.get("uid", record.st_uid)) != os.getuid():
        return f"may be in the queue of the user with the id {user}"
    has_started = worker.has("log") and os.path.getmtime(worker.file("log")) >= record.st_mtime
    if isinstance(engine, LocalEngine) and not has_started:
        return f"may be in the queue of {last['engine_name']}, which the settings do not name"
    return ""
