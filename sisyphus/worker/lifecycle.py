"""A worker runs one index of one task, and leaves a marker that says how it went.

No marker means an interruption, which the manager may answer with another attempt. A worker holds a lock and checks
the markers first, so that even a task that was submitted twice runs once.
"""

import atexit
import contextlib
import os
import signal
import time
from typing import Any

from sisyphus.errors import SisyphusError
from sisyphus.files import remove, touch
from sisyphus.machine import host_name
from sisyphus.store.locks import Lock
from sisyphus.store.usage import UsageRecorder
from sisyphus.store.workdir import EXTERNAL_INPUTS, WorkerId
from sisyphus.task import Task
from sisyphus.worker import attempt, processes
from sisyphus.worker.attempt import Outcome
from sisyphus.worker.code_check import OutdatedJob, check_code
from sisyphus.worker.external_inputs import record_inputs
from sisyphus.worker.nodes import NodeGroup
from sisyphus.worker.sources import note_sources


class Worker:
    def __init__(
        self, worker: WorkerId, by_hand: bool = False, force: bool = False, node_command: str | None = None
    ) -> None:
        self.id = worker
        self.by_hand = by_hand
        self.force = force
        self.token = os.urandom(8).hex()
        self.pid = os.getpid()
        submissions = worker.submissions()
        self.submission = submissions[-1] if submissions else {}
        self.usage = UsageRecorder(worker.file("usage"), submissions)
        self.nodes = NodeGroup(worker, node_command) if node_command else None
        self._lock = Lock(worker.file("lock"))
        self._completed: Task | None = None
        self._was_warned = False

    def run(self) -> int:
        """Returns the exit status. The marker of a task that has finished is written as the process ends."""
        atexit.register(self._at_exit)  # before any handler of the task, and so called after them and its threads
        signal.signal(signal.SIGUSR1, self._on_warning)
        was_started = self._claim()
        if not self.by_hand:
            attempt.redirect_output(self.id.file("log"))
        try:
            task = attempt.load_task(self.id)
            check_code(task.job)
        except Exception as error:
            attempt.report_failure(error)
            if not self.by_hand:  # where it may be a mistyped task name
                if isinstance(error, OutdatedJob):
                    touch(self.id.file("outdated"))
                self.id.mark_error()
            self._lock.release()
            return 1
        if was_started and not (task.resumeable() or task.continuable or self.force):
            raise SisyphusError("This task was interrupted and is not resumable. --force_resume runs it regardless.")
        remove(self.id.file("error"))
        remove(self.id.file("outdated"))
        touch(self.id.file("log"))
        outcome = self._execute(task, was_started)
        if outcome is not Outcome.FINISHED:
            return self._record(task, outcome)
        self._completed = task
        return 0

    def _claim(self) -> bool:
        """Become the only worker of this task. Returns whether an earlier one was interrupted."""
        lock = self._lock
        if not lock.acquire(attempt=self.token, slurm_job=os.environ.get("SLURM_JOB_ID")):
            holder = lock.holder()
            raise SisyphusError(f"This task is running as process {holder.get('pid')} on {holder.get('host')}.")
        if not self.force and (self.id.has("finished") or self.id.folder.is_finished()):
            raise SisyphusError("This task has finished. --force_resume runs it again.")
        failed = self.id.has("error")
        if failed and not self.by_hand:
            raise SisyphusError("This task has failed. `sis manager --retry` runs it again.")
        processes.kill_leftovers(lock.previous_holder, self.id.job_path)
        return self.id.has("log") and not failed

    def _execute(self, task: Task, was_started: bool) -> Outcome:
        _say(f"Starting {task.name()}.{self.id.number} of {task.job} on {host_name()} as process {self.pid}")
        self.usage.start()
        signal.signal(signal.SIGTERM, self._on_termination)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        if not os.path.exists(self.id.folder.file(EXTERNAL_INPUTS)):
            record_inputs(self.id.folder, self.submission.get("external_files", []))
        note_sources(task.job, self.id, goes_on=was_started or _has_progress(task))
        variables = {processes.ATTEMPT_VARIABLE: self.token}
        return self.nodes.run(variables) if self.nodes else attempt.run_task(task, self.id, variables)

    def _at_exit(self) -> None:
        if self._completed and os.getpid() == self.pid:
            self._record(self._completed, attempt.write_out_open_files())

    def _record(self, task: Task, outcome: Outcome) -> int:
        """The marker comes last: once it is there, the manager may pack up the folder."""
        self.usage.out_of_memory = outcome is Outcome.KILLED
        self.usage.paused = outcome is Outcome.PAUSED and self._was_warned
        self.usage.close()
        if outcome is Outcome.FAILED:  # the log ends with the error
            processes.terminate_descendants(patience=1)
            if self.id.spent_tries() + 1 < task.tries:
                self.id.retire_log()
            else:
                self.id.mark_error()
            self._lock.release()  # threads of the failed task may keep this process from ending
            return 1
        _say(outcome.value)
        if outcome is not Outcome.FINISHED:
            return os.EX_TEMPFAIL
        if not task.continuable:
            touch(self.id.file("finished"))
        return 0

    def _on_warning(self, *_: Any) -> None:
        """The time limit is near."""
        if os.getpid() == self.pid:
            self._was_warned = True
            _say("The time limit is near")
            (self.nodes or processes).pass_on_warning()

    def _on_termination(self, *_: Any) -> None:
        self.usage.close()
        _say("Interrupted: terminated by SIGTERM")
        processes.terminate_descendants(patience=10)
        os._exit(128 + signal.SIGTERM)


def _has_progress(task: Task) -> bool:
    """Whether an attempt that failed has left something to build on."""
    try:
        return task.resumeable() and (task.job.completed_fraction() or 0) > 0
    except Exception:  # it may read files that are not there yet
        return False


def _say(text: str) -> None:
    """Safe in a signal handler, and on a full disk."""
    with contextlib.suppress(OSError):
        os.write(2, stamped(text).encode())


def stamped(text: str) -> str:
    """A line of ours in a task's log."""
    return f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}\n"
