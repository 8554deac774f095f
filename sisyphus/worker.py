"""`sis worker`: runs one index of one task, and leaves a marker that says how it went.

No marker means an interruption, which the manager may answer with another attempt. A worker holds a lock and checks
the markers first, so that even a task that was submitted twice runs once.
"""

import argparse
import contextlib
import logging
import os
import signal
import string
import subprocess
import sys
import time
from typing import Any

from sisyphus import global_settings as gs
from sisyphus import job_path, processes
from sisyphus.errors import SisyphusError, describe
from sisyphus.external_inputs import record_inputs
from sisyphus.files import remove, touch
from sisyphus.imports import expose_setup
from sisyphus.job import Job
from sisyphus.locks import Lock
from sisyphus.machine import host_name
from sisyphus.task import Task
from sisyphus.usage import UsageRecorder
from sisyphus.workdir import EXTERNAL_INPUTS, WorkerId

log = logging.getLogger(__name__)

# A child's exit status as Python and as a shell report it
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)

_PARSER = argparse.ArgumentParser(prog="sis worker", description="Run one task of a job that has been set up.")
_PARSER.add_argument("jobdir")
_PARSER.add_argument("task")
_PARSER.add_argument("index", nargs="?", type=int, help="in an array task, from 1")
_PARSER.add_argument("--redirect_output", action="store_true", help="write to the task's log, as engines have it do")
_PARSER.add_argument("--force_resume", action="store_true", help="run even if finished, or started and not resumable")
_PARSER.add_argument("--engine", help="ignored: a worker needs no engine")


def main(argv: list[str]) -> int:
    """Run one task of a job that has been set up."""
    options = _PARSER.parse_args(argv)
    index = options.index or int(os.environ.get("SLURM_ARRAY_TASK_ID", 1))
    worker = WorkerId(os.path.abspath(options.jobdir), options.task, index)
    if not os.path.exists(worker.folder.file("job.save")):
        problem = "is finished and cleaned up" if worker.folder.is_finished() else "is not a job's folder"
        raise SisyphusError(f"{options.jobdir} {problem}: it has no job.save.")
    return Worker(worker, by_hand=not options.redirect_output, force=options.force_resume).run()


def redirect_output(path: str) -> None:
    """Append all that this process and its children print to a file."""
    with open(path, "ab") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


class Worker:
    def __init__(self, worker: WorkerId, by_hand: bool, force: bool) -> None:
        self.id = worker
        self.by_hand = by_hand
        self.force = force
        self.attempt = os.urandom(8).hex()
        self.pid = os.getpid()
        self.tries = 1
        self.submission = (worker.submissions() or [{}])[-1]
        self.usage = UsageRecorder(worker.file("usage"), self.submission)

    def run(self) -> int:
        """Returns the exit status."""
        signal.signal(signal.SIGUSR1, self._on_warning)
        was_started = self._claim()
        if not self.by_hand:
            redirect_output(self.id.file("log"))
        try:
            task = self._load_task()
        except Exception as error:
            if self.by_hand:
                raise
            return self._fail(error)
        if was_started and not (task.resumeable() or task.continuable or self.force):
            raise SisyphusError("This task was interrupted and is not resumable. --force_resume runs it regardless.")
        touch(self.id.file("log"))
        try:
            self._execute(task)
        except (Exception, SystemExit) as error:
            if os.getpid() != self.pid:  # a child that the task forked
                raise
            return os.EX_TEMPFAIL if self._was_interrupted(error) else self._fail(error)
        self.usage.close()
        if not task.continuable:
            touch(self.id.file("finished"))
        return 0

    def _claim(self) -> bool:
        """Become the only worker of this task. Returns whether an earlier one was interrupted."""
        lock = Lock(self.id.file("lock"))
        if not lock.acquire(attempt=self.attempt):
            holder = lock.holder()
            raise SisyphusError(f"This task is running as process {holder.get('pid')} on {holder.get('host')}.")
        if not self.force and (self.id.has("finished") or self.id.folder.is_finished()):
            raise SisyphusError("This task has finished. --force_resume runs it again.")
        failed = self.id.has("error")
        if failed and not self.by_hand:
            raise SisyphusError("This task has failed. `sis manager --retry` runs it again.")
        if lock.previous_holder:
            processes.kill_leftovers(lock.previous_holder, self.id.job_path)
        remove(self.id.file("error"))
        return self.id.has("log") and not failed

    def _load_task(self) -> Task:
        job_path.role = job_path.Role.WORKER
        expose_setup()
        # Before the recipes import numpy or torch, which read their thread counts only once.
        if gs.CLEANUP_ENVIRONMENT:
            os.environ.update(_expanded(gs.DEFAULT_ENVIRONMENT_SET, only="_NUM_THREADS"))
        job = self.id.folder.load_job()
        _wait_for_inputs(job)
        tasks = {task.name(): task for task in job._sis_tasks()}
        task = tasks.get(self.id.task_name)
        if task is None or self.id.number not in task.task_ids():
            known = ", ".join(f"{name} (1 to {len(task.task_ids())})" for name, task in tasks.items())
            raise SisyphusError(f"{job} has no task {self.id.task_name} with index {self.id.number}. It has {known}.")
        self.tries = task.tries
        return task

    def _execute(self, task: Task) -> None:
        log.info(f"Starting {task.name()}.{self.id.number} of {task.job} on {host_name()} as process {self.pid}")
        self.usage.start()
        signal.signal(signal.SIGTERM, self._on_termination)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        if not os.path.exists(self.id.folder.file(EXTERNAL_INPUTS)):
            record_inputs(self.id.folder, self.submission.get("external_files", []))
        os.chdir(self.id.folder.file("work"))
        _set_environment(task.job, {processes.ATTEMPT_VARIABLE: self.attempt})
        for arguments in task.calls(self.id.number):
            try:
                getattr(task.job, task.name())(*arguments)
            except SystemExit as request:
                if request.code or os.getpid() != self.pid:
                    raise
        sys.stdout.flush()
        log.info("Finished")

    def _was_interrupted(self, error: BaseException) -> bool:
        """Whether the task stopped for a reason outside itself, so that another attempt can succeed."""
        status = error.returncode if isinstance(error, subprocess.CalledProcessError) else getattr(error, "code", None)
        if status in _TERMINATED:
            time.sleep(1)  # if a scheduler is ending the whole task, our own signal is about to arrive
        if status not in (*_KILLED, os.EX_TEMPFAIL):
            return False
        self.usage.out_of_memory = status in _KILLED
        self.usage.close()
        cause = "a process was killed, probably for its memory" if status in _KILLED else "it asked to be resumed"
        log.warning(f"Interrupted: {cause}")
        return True

    def _fail(self, error: BaseException) -> int:
        with contextlib.suppress(OSError):  # the disk may be full
            sys.stdout.flush()
            print(describe(error, gs.BASE_DIR), file=sys.stderr, flush=True)
        self.usage.close()
        processes.terminate_descendants(patience=1)
        if self.id.spent_tries() + 1 < self.tries:
            self.id.retire_log()
        else:
            self.id.mark_error()
        return 1

    def _on_warning(self, *_: Any) -> None:
        """The time limit is near."""
        if os.getpid() == self.pid:
            processes.pass_on_warning()

    def _on_termination(self, *_: Any) -> None:
        self.usage.close()
        with contextlib.suppress(OSError):
            os.write(sys.stderr.fileno(), b"Interrupted: terminated by SIGTERM\n")
        processes.terminate_descendants(patience=10)
        os._exit(128 + signal.SIGTERM)


def _wait_for_inputs(job: Job) -> None:
    """The manager has seen them, but a shared file system may show them here later."""
    deadline = time.monotonic() + gs.WAIT_PERIOD_JOB_FS_SYNC
    for path in job._sis_inputs if gs.TASK_INPUTS_MUST_BE_AVAILABLE else ():
        while not path.is_set():
            if time.monotonic() >= deadline:
                raise SisyphusError(f"The input {path.get_path()} does not exist on {host_name()}.")
            time.sleep(0.2)


def _set_environment(job: Job, additions: dict[str, str]) -> None:
    if gs.CLEANUP_ENVIRONMENT:
        fixed = _expanded(gs.DEFAULT_ENVIRONMENT_SET)
        for name in os.environ.keys() - gs.DEFAULT_ENVIRONMENT_KEEP:
            del os.environ[name]
        os.environ.update(fixed)
    os.environ.update(additions)
    os.environ.update(_expanded(job._sis_environment))


def _expanded(variables: Any, only: str = "") -> dict[str, str]:
    """With `$NAME` filled in from the present environment; `only` selects names by their ending."""
    templates = {name: string.Template(str(value)) for name, value in variables.items() if name.endswith(only)}
    return {name: template.safe_substitute(os.environ) for name, template in templates.items()}
