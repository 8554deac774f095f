"""What the flags of `sis manager` do to job folders before it starts. Folders are renamed, never deleted."""

import logging
import os
from collections.abc import Collection, Iterable

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.files import remove
from sisyphus.graph import graph
from sisyphus.identity import created_jobs
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.manager.messages import label, label_of
from sisyphus.status import is_live
from sisyphus.store.folders import folder_of, stored_readers, with_stored_descendants
from sisyphus.store.locks import Lock
from sisyphus.store.state import FAILED, State
from sisyphus.store.workdir import EXTERNAL_INPUTS
from sisyphus.targets import Callback
from sisyphus.worker.external_inputs import changed_inputs, external_files, record_inputs
from sisyphus.worker.processes import kill_leftovers_of

log = logging.getLogger(__name__)


def clear_failed(engine: EngineBase, states: Collection[State]) -> None:
    """Have the jobs in these states start afresh."""
    for job, status in graph.take_survey(engine).active.items():
        if status.state in states and status.busy:
            log.warning(f"Warning: {label(job)} is not cleared, because some of its workers are still running.")
        elif status.state in states:
            _clear([job.job_id()])


def retry_failed(engine: EngineBase) -> None:
    """Have failed workers run again. Their jobs keep finished tasks, checkpoints and all other files."""
    for job, status in graph.take_survey(engine).active.items():
        failed, folder = status.workers_in(*FAILED - {State.QUEUE_ERROR}), job._sis_folder()
        if failed and not status.busy and not any(name.startswith("finished.") for name in folder.entries()):
            remove(folder.file(EXTERNAL_INPUTS))  # the fault may have lain in one, and nothing is based on them yet
        for worker in failed:
            worker.retire_log()


def repair(engine: EngineBase) -> None:
    """Clear all that is based on a changed input, and finished jobs that lack an output that is needed."""
    if readers := _readers_of_changed_inputs(engine):
        outdated = sorted(with_stored_descendants(job.job_id() for job in graph.with_descendants(readers)))
        _refuse_if_live(outdated, engine, "with outdated input")
        _clear(outdated)
    while incomplete := creators(
        graph.take_survey(engine).missing_outputs
    ):  # running one again may need another's output
        job_ids = [job.job_id() for job in incomplete]
        _refuse_if_live(stored_readers(job_ids), engine, "and reads from a job that has to run again")
        if not _clear(job_ids):
            return


def accept_inputs(engine: EngineBase) -> None:
    """Declare that the changes to external files do not matter."""
    for job in _readers_of_changed_inputs(engine):
        record_inputs(job._sis_folder(), external_files(job))


def extend_graph(engine: EngineBase) -> bool:
    """Let the callbacks whose paths are there add their jobs. Returns whether there were any."""
    ready = graph.take_survey(engine).take_ready_targets()
    callbacks = [target for target in ready if isinstance(target, Callback) and not target.called]
    for callback in callbacks:
        callback.call()
    return bool(callbacks)


def _refuse_if_live(job_ids: Iterable[str], engine: EngineBase, reason: str) -> None:
    if live := next((job_id for job_id in job_ids if is_live(job_id, engine)), None):
        raise SisyphusError(f"{label_of(live)} is queued or running {reason}. Stop it or wait, then repair again.")


def _readers_of_changed_inputs(engine: EngineBase) -> set[Job]:
    graph.take_survey(engine)  # lets `update()` add its jobs
    return {job for jobs in changed_inputs(graph.jobs()).values() for job in jobs}


def _clear(job_ids: Iterable[str]) -> int:
    """Returns how many had a folder."""
    existing = [job_id for job_id in job_ids if os.path.lexists(folder_of(job_id).path)]
    for job_id in existing:
        folder = folder_of(job_id)
        for name in folder.entries():
            if name.startswith("lock."):
                kill_leftovers_of(Lock(folder.file(name)))
        log.info(f"cleared: {label_of(job_id)}; its files are now in {os.path.relpath(folder.clear(), gs.BASE_DIR)}")
        if job_id in created_jobs:
            created_jobs[job_id]._sis_known_finished = False
    return len(existing)
