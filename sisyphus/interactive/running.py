"""Running jobs from the console."""

import contextlib
import io
import logging
import os
import pdb
import pickle
import traceback
from collections.abc import Iterator
from typing import Any

from sisyphus import job_path
from sisyphus.engine import configured_engine
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.files import remove, touch
from sisyphus.graph import graph
from sisyphus.imports import expose_setup
from sisyphus.inspection.lookup import find_job_id
from sisyphus.inspection.pickles import StandIn
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath
from sisyphus.loader import config_manager
from sisyphus.manager.loop import Manager
from sisyphus.manager.session import only_manager, run_manager
from sisyphus.registry import created_jobs
from sisyphus.retention.configs import note_configs
from sisyphus.retention.rule import Rule
from sisyphus.store.folders import folder_of
from sisyphus.store.locks import Lock
from sisyphus.store.ownership import check_ours, check_own_files
from sisyphus.store.workdir import JobFolder, WorkerId
from sisyphus.targets import Target
from sisyphus.task import Task
from sisyphus.tools import extract_paths
from sisyphus.worker import attempt
from sisyphus.worker.processes import ATTEMPT_VARIABLE
from sisyphus.worker.sources import note_sources

JobLike = Job | AbstractPath | str


def as_job(job: JobLike) -> Job:
    """A job, the job that writes a path, or a job by any name that `sis log` takes."""
    if isinstance(job, AbstractPath):
        if job.creator is None:
            raise SisyphusError(f"No job writes {job.get_path()}.")
        return job.creator
    if isinstance(job, Job):
        return job
    job_id = find_job_id(os.fspath(job))
    return created_jobs.get(job_id) or load_job(folder_of(job_id).path)


def load_job(path: str) -> Job:
    """The job in a folder, as it was last submitted. The folder may be cleaned up, or come from RWTH's Sisyphus."""
    saved = JobFolder(os.path.abspath(path)).saved_job()
    expose_setup()
    job = _ForeignUnpickler(io.BytesIO(saved)).load()
    if "_sis_id_cache" in vars(job):
        job._sis_job_id, job._sis_environment = job._sis_id_cache, {}
        job._sis_aliases, job._sis_tags = frozenset(job._sis_aliases or ()), frozenset(job._sis_tags or ())
    return job


class _ForeignUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return (
            StandIn if (module, name) == ("sisyphus.tools", "EnvironmentModifier") else super().find_class(module, name)
        )


def setup_job_directory(job: JobLike) -> None:
    """Create the job's folder, so that `sis worker` can run its tasks."""
    job = as_job(job)
    if job._sis_finished():
        raise SisyphusError(f"{job} has finished, and its folder records how. Remove the job to set it up anew.")
    check_ours(job.job_id())
    job._sis_setup_directory()


def run_job(
    job: JobLike, task_name: str | None = None, task_id: int = 1, force_resume: bool = False, debug: bool = False
) -> None:
    """Run one task in this process, where `breakpoint()` works. If it succeeds, the manager counts it as finished.

    Args:
        task_name: By default, the first that has not finished.
        task_id: The index in an array task, from 1.
        force_resume: Run it even if it has finished.
        debug: If it fails, open the debugger where the exception was raised.
    """
    job = as_job(job)
    if missing := sorted(path for path in job._sis_awaited() if not path.available()):
        raise SisyphusError(f"{job} cannot run yet: it waits for {missing[0].rel_path()}. `tk.run` computes that.")
    worker = WorkerId(job._sis_folder().path, _choose_task(job, task_name, task_id).name(), task_id)
    if (worker.has("finished") or job._sis_finished()) and not force_resume:
        raise SisyphusError(f"{worker.task_name}.{task_id} of {job} has finished. force_resume=True runs it again.")
    check_ours(job.job_id())
    if job._sis_finished():  # its outputs are about to be replaced
        check_own_files(job.job_id())
        Rule(configured_engine()).check_removal({job.job_id()})
    with _as_worker(job, worker) as task:
        note_sources(job, worker, goes_on=False)
        try:
            for arguments in task.calls(task_id):
                getattr(task.job, task.name())(*arguments)
        except Exception as error:
            if debug:
                traceback.print_exc()
                pdb.post_mortem(error.__traceback__)
            raise
        remove(worker.file("error"))
        if not task.continuable:
            touch(worker.file("finished"))


def _choose_task(job: Job, name: str | None, index: int) -> Task:
    tasks = job._sis_tasks()
    unfinished = [task for task in tasks if not all(worker.has("finished") for worker in task.workers())]
    chosen = [task for task in tasks if task.name() == name] if name else unfinished or tasks
    if not chosen or index not in chosen[0].task_ids():
        known = ", ".join(f"{task.name()} (1 to {len(task.task_ids())})" for task in tasks)
        raise SisyphusError(f"{job} has no such task or index. It has {known}.")
    if unfinished and tasks.index(unfinished[0]) < tasks.index(chosen[0]) and not job._sis_finished():
        raise SisyphusError(f"The task {unfinished[0].name()} of {job} has to finish before {name}.")
    return chosen[0]


@contextlib.contextmanager
def _as_worker(job: Job, worker: WorkerId) -> Iterator[Task]:
    """The task as a worker gets it, with the worker's lock, folder and environment. The console gets its own back."""
    if not os.path.isdir(worker.job_path):
        job._sis_setup_directory()
    lock, token = Lock(worker.file("lock")), os.urandom(8).hex()
    if not lock.acquire(attempt=token):
        raise SisyphusError(f"This task is running as process {lock.holder().get('pid')}. Stop it first.")
    role, environment, folder = job_path.role, dict(os.environ), os.getcwd()
    try:
        job._sis_setup_directory()
        task = attempt.load_task(worker)
        attempt.set_environment(task.job, {ATTEMPT_VARIABLE: token})
        os.chdir(worker.folder.file("work"))
        yield task
    finally:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        job_path.role = role
        lock.release()


def run(obj: Any, quiet: bool = False) -> None:
    """Compute the jobs and paths inside `obj`, and nothing else, with the engine of settings.py."""
    targets, graph.targets = graph.targets, [Target("tk.run", extract_paths(obj))]
    logging.disable(logging.INFO if quiet else logging.NOTSET)
    try:
        if start_manager(start_computations=True):
            raise SisyphusError("tk.run could not compute everything. The cause is above.")
    finally:
        logging.disable(logging.NOTSET)
        graph.targets = targets


def start_manager(job_engine: EngineBase | None = None, start_computations: bool = False) -> int:
    """Run the manager until it is done, and return its exit status. It asks first, unless `start_computations`."""
    with only_manager():
        if config_manager.loaded:
            note_configs(config_manager.loaded)
        return run_manager(Manager(job_engine or configured_engine()), ask=not start_computations)
