"""Running a task's method in this process, and judging how that went."""

import contextlib
import enum
import gc
import io
import os
import pickle
import signal
import stat
import string
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from sisyphus import global_settings as gs
from sisyphus import job_path
from sisyphus.errors import SisyphusError, describe
from sisyphus.files import wait_for
from sisyphus.imports import expose_setup
from sisyphus.job import Job
from sisyphus.machine import host_name
from sisyphus.store.workdir import WorkerId
from sisyphus.task import Task

#: In a log, it parts the error that has ended the task from all that the task has printed.
FAILURE_HEADING = "--- The task has failed ---"

# A child's exit status as Python and as a shell report it
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


class Outcome(enum.Enum):
    FINISHED = "Finished"
    FAILED = "Failed"
    PAUSED = "Interrupted: the task asked to be resumed"
    KILLED = "Interrupted: a process was killed, probably for its memory"
    LOST = "Interrupted: a node ended without a word"


def redirect_output(path: str) -> None:
    """Append all that this process and its children print to a file."""
    with open(path, "ab") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def close_input() -> None:
    """A task that reads its standard input finds it empty."""
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())


def hide_unassigned_gpus(worker: WorkerId) -> None:
    """Slurm sets no variable for a job without GPUs, so it would see other people's unless the site fences them off."""
    if not any(submission.get("gpu") for submission in worker.submissions()[-1:]):
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")


def load_task(worker: WorkerId) -> Task:
    job_path.role = job_path.Role.WORKER
    expose_setup()
    if gs.CLEANUP_ENVIRONMENT:  # before the recipes import numpy or torch, which read their thread counts only once
        fixed = _expanded(gs.DEFAULT_ENVIRONMENT_SET)
        os.environ.update({name: value for name, value in fixed.items() if name.endswith("_NUM_THREADS")})
    job = pickle.loads(worker.folder.saved_job())
    _wait_for_inputs(job)
    tasks = {task.name(): task for task in job._sis_tasks()}
    task = tasks.get(worker.task_name)
    if task is None or worker.number not in task.task_ids():
        known = ", ".join(f"{name} (1 to {len(task.task_ids())})" for name, task in tasks.items())
        raise SisyphusError(f"{job} has no task {worker.task_name} with index {worker.number}. It has {known}.")
    return task


def run_task(task: Task, worker: WorkerId, variables: Mapping[str, str]) -> Outcome:
    """Make the worker's calls in the job's `work/`, with `variables` added to the job's environment."""
    pid = os.getpid()
    try:
        os.chdir(worker.folder.file("work"))
        set_environment(task.job, variables)
        for arguments in task.calls(worker.number):
            try:
                getattr(task.job, task.name())(*arguments)
            except SystemExit as request:
                if request.code or os.getpid() != pid:
                    raise
        sys.stdout.flush()
    except (Exception, SystemExit) as error:
        if os.getpid() != pid:  # a child that the task forked has no say
            raise
        return _interruption(error) or report_failure(error)
    return Outcome.FINISHED


def write_out_open_files() -> Outcome:
    """Of a task that has returned. Python would do so only after the marker is written, and would hide a failure."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, io.IOBase)}
    files = [file for file in objects if type(file) in kinds and _is_being_written(file)]
    try:
        # From the outside in: text, compressors, buffers.
        for file in sorted(files, key=lambda file: (not isinstance(file, io.TextIOBase), not _compresses(file))):
            if not file.closed:
                file.close() if _compresses(file) else file.flush()
    except OSError as error:
        return report_failure(error)
    return Outcome.FINISHED


def _is_being_written(file: io.IOBase) -> bool:
    try:
        return file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except Exception:  # it is closed, in memory, or a class of the task's own
        return False


def _compresses(file: io.IOBase) -> bool:
    """Such a file is complete only once it is closed."""
    return type(file).__module__ in ("bz2", "gzip", "lzma")


def report_failure(error: BaseException) -> Outcome:
    with contextlib.suppress(OSError):  # the disk may be full
        sys.stdout.flush()
        print(FAILURE_HEADING, describe(error, gs.BASE_DIR), sep="\n", file=sys.stderr, flush=True)
    return Outcome.FAILED


def _interruption(error: BaseException) -> Outcome | None:
    """Whether the task stopped for a reason outside itself, so that another attempt can succeed."""
    status = None
    if isinstance(error, subprocess.CalledProcessError):
        status = error.returncode
    elif isinstance(error, SystemExit):
        status = error.code if isinstance(error.code, int) else None
    if status in _TERMINATED:
        time.sleep(1)  # if a scheduler is ending the whole task, our own signal is about to arrive
    if status == os.EX_TEMPFAIL:
        return Outcome.PAUSED
    return Outcome.KILLED if status in _KILLED else None


def _wait_for_inputs(job: Job) -> None:
    """The manager has seen them, but a shared file system may show them here later."""
    for path in job._sis_awaited() if gs.TASK_INPUTS_MUST_BE_AVAILABLE else ():
        if not wait_for(path.get_path(), gs.WAIT_PERIOD_JOB_FS_SYNC):
            raise SisyphusError(f"The input {path.get_path()} does not exist on {host_name()}.")


def set_environment(job: Job, variables: Mapping[str, str]) -> None:
    if gs.CLEANUP_ENVIRONMENT:
        fixed = _expanded(gs.DEFAULT_ENVIRONMENT_SET)
        for name in os.environ.keys() - gs.DEFAULT_ENVIRONMENT_KEEP:
            del os.environ[name]
        os.environ.update(fixed)
    os.environ.update(variables)
    os.environ.update(_expanded(job._sis_environment))


def _expanded(templates: Mapping[str, Any]) -> dict[str, str]:
    """With `$NAME` filled in from the present environment."""
    return {name: string.Template(str(text)).safe_substitute(os.environ) for name, text in templates.items()}
