"""Jobs that are queued or running although no target needs them: an edit changes an id, but stops no worker.

All is read from their folders, since the code that made them may be gone.
"""

import contextlib
import os
from collections.abc import Collection

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.files import tail
from sisyphus.inspection.headline import headline
from sisyphus.inspection.rows import JobRow
from sisyphus.status import JobStatus, is_alive, scheduler_message
from sisyphus.store.folders import folder_of, input_links, is_cleared, known_workers, stored_jobs
from sisyphus.store.state import BUSY, FAILED, Observation, State, task_state, worker_state
from sisyphus.store.workdir import WorkerId, link_name


def stray_rows(needed: set[str], engine: EngineBase, followed: Collection[str]) -> list[JobRow]:
    """Of the live jobs that are not `needed`, and of those `followed`, however they stand."""
    others: list[str] = []
    with contextlib.suppress(PermissionError):  # somebody else's folder must not hide the state of the graph
        others.extend(job_id for job_id in stored_jobs(skipped=needed) if not is_cleared(job_id))
    strays = [job_id for job_id in others if job_id in followed or _is_at_work(job_id, engine)]
    by_link_name = {link_name(job_id): job_id for job_id in (*needed, *others)} if strays else {}
    return [_row(job_id, engine, by_link_name) for job_id in strays]


def _is_at_work(job_id: str, engine: EngineBase) -> bool:
    with contextlib.suppress(OSError):  # it may be somebody else's, or just being removed
        return _status(job_id, engine).busy
    return False


def _row(job_id: str, engine: EngineBase, by_link_name: dict[str, str]) -> JobRow:
    folder = folder_of(job_id)
    info = (folder.read("info") or b"").decode(errors="replace").splitlines()
    status = _status(job_id, engine)
    row = JobRow(
        id=job_id,
        state=status.state,
        aliases=[line.removeprefix("ALIAS: ") for line in info if line.startswith("ALIAS: ")],
        folder=os.path.join(gs.WORK_DIR, job_id),
        inputs=sorted(by_link_name[name] for name in input_links(job_id) if name in by_link_name),
        task=next((worker.task_name for worker in status.workers), None),
        workers={worker.number: state for worker, state in status.workers.items()},
    )
    if row.state in BUSY:
        row.progress = status.message
    elif row.state in FAILED:
        row.error = headline(status)
        log = tail(status.workers_in(*FAILED)[0].file("log"), gs.PRINT_ERROR_LINES)
        row.failure = "\n    ".join([f"{row.label()} has stopped in task {row.task}.", *log.splitlines()])
    return row


def _status(job_id: str, engine: EngineBase) -> JobStatus:
    """Once all that was started has finished, it is WAITING: only a manager can tell whether another task follows."""
    folder = folder_of(job_id)
    if folder.is_finished():
        return JobStatus(State.FINISHED)
    states = {worker: _worker_state(worker, engine) for worker in sorted(known_workers(folder))}
    unfinished = [worker for worker, state in states.items() if state is not State.FINISHED]
    if not unfinished:
        return JobStatus(State.WAITING)
    current = next((worker for worker in unfinished if states[worker] in BUSY), unfinished[0])
    workers = {worker: state for worker, state in states.items() if worker.task_name == current.task_name}
    state = task_state(workers.values())
    return JobStatus(state, None, workers, scheduler_message(workers, state, engine))


def _worker_state(worker: WorkerId, engine: EngineBase) -> State:
    seen = Observation(
        in_engine=engine.worker_state(worker),
        alive=is_alive(worker, worker.submissions()),  # before the markers: a worker writes its marker, then ends
        finished=worker.has("finished"),
        error=worker.has("error"),
        started=worker.has("log"),
        out_of_retries=False,
        resumable=False,  # these configs will not resume it
        refused=worker.has("refused"),
    )
    return worker_state(seen)
