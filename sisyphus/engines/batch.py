"""The base class of engines that hand their workers to a scheduler."""

import abc
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from sisyphus import global_settings as gs
from sisyphus.engines import arrays
from sisyphus.engines.arrays import Array, Key
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.gateway import CommandFailed, as_typed, run_command
from sisyphus.engines.outbox import Outbox
from sisyphus.engines.queue import Queue, QueueEntry
from sisyphus.engines.rqmt import Rqmt
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId


class BatchEngine(EngineBase):
    """The base of engines for schedulers. A subclass implements `read_queue`, `submit_array` and `cancel_command`.

    This class submits each worker once, keeps the queue's last answer, splits arrays, and waits for room.
    Jobs are recognised by name and setup folder, so a new manager finds them. Nothing is submitted before the queue
    has answered once. After a submission with an unknown result, a task is sent again only if the queue has not shown
    it `timeout` seconds later. Only `SlurmEngine` runs a task on several nodes.

    Args:
        default_rqmt: For what a task does not state; over 1 core, 1 GiB and 1 hour.
        gateway: A host on which to run the scheduler's commands, reachable by ssh without a password.
        ignore_jobs: Ids such as "123_1" of jobs that hang in the queue, to be treated as gone.
        job_name_mapping: Rewrites job names. Different names must stay different.
        timeout: Seconds for one command, and that a submission stays in doubt.
    """

    name = "The scheduler"
    """For messages and the submit log."""
    index_variable = ""
    """The environment variable that holds an array element's index. Needed if `max_array_index` is over 1."""

    def __init__(
        self,
        default_rqmt: Rqmt | None = None,
        gateway: str | None = None,
        *,
        ignore_jobs: Collection[str] | None = (),
        job_name_mapping: Callable[[str], str] | None = None,
        timeout: float = 30,
    ) -> None:
        self.default_rqmt = {"cpu": 1, "mem": 1, "time": 1} | (default_rqmt or {})
        self.gateway = gateway
        self.timeout = timeout
        self._map_name = job_name_mapping or str
        self._queue = Queue(self.name, self.read_queue, ignore_jobs or ())
        self._outbox = Outbox(self, self._queue)
        self._reported: dict[WorkerId, tuple[State, str]] = {}  # what the manager believes, of all that is not UNKNOWN
        self._keys: dict[WorkerId, Key] = {}

    # For subclasses

    @abc.abstractmethod
    def read_queue(self) -> Iterable[QueueEntry]:
        """All of this user's jobs, oldest first. Those that have ended may be left out. Raises CommandFailed."""

    @abc.abstractmethod
    def submit_array(self, array: Array) -> list[str]:
        """Submit the array, and return the id of each element.

        After `NoAnswer` it is called again unless the queue shows the job, and after `QueueFull` with fewer workers
        or later. Any other exception is a refusal.
        """

    @abc.abstractmethod
    def cancel_command(self, job_ids: Sequence[str]) -> list[str]:
        """The command that removes these elements from the queue."""

    def max_array_index(self) -> int:
        """The highest index of an array. With 1, each worker is a job of its own."""
        return 1

    def has_gpus(self) -> bool:
        """Whether a task that asks for a GPU can get one."""
        return True

    def command_environment(self) -> Mapping[str, str]:
        """For `run`. The GPUs of the manager's machine are not those of a worker's."""
        return {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}

    def run(self, command: Sequence[str], stdin: str = "") -> str:
        """The output of a command, run on the gateway if there is one. Raises CommandFailed or NoAnswer."""
        return run_command(command, stdin, self.gateway, self.timeout, self.command_environment())

    # For the manager

    def submit(self, submission: Submission) -> None:
        self._outbox.add(submission)
        self._reported |= dict.fromkeys(submission.workers, (State.QUEUE, ""))

    def poll(self) -> set[WorkerId]:
        refreshed = (self._reported or self._queue.as_of is None) and self._queue.refresh_if_due()
        sent = self._outbox.send()
        if not (refreshed or sent):
            return set()
        return {worker for worker, reported in list(self._reported.items()) if self._report(worker) != reported}

    def worker_state(self, worker: WorkerId) -> State:
        return self._report(worker)[0]

    def stop_command(self, workers: Collection[WorkerId]) -> str:
        job_ids = [entry.job_id for worker in workers if (entry := self._live_entry(worker))]
        return as_typed(self.cancel_command(job_ids), self.gateway) if job_ids else ""

    def complaint(self, workers: Sequence[WorkerId]) -> str:
        entries = [entry for worker in workers if (entry := self._live_entry(worker)) and entry.remark]
        if not entries:
            return ""
        if entries[0].state in ("queued", "running"):
            return f"{self.name} says: {entries[0].remark}"
        return (
            f"{self.name} will not run it until somebody steps in ({entries[0].remark}). "
            f"Have that put right, or remove it with `{self.stop_command(workers)}` and start the manager again."
        )

    def withdraw(self, worker: WorkerId) -> bool:
        entry = self._live_entry(worker)
        if not entry or entry.state != "over_limit":
            return False
        try:
            self.run(self.cancel_command([entry.job_id]))
        except CommandFailed:
            return False
        del self._queue.entries[self._key(worker)]
        return True

    def _report(self, worker: WorkerId) -> tuple[State, str]:
        if worker in self._outbox.unsent or (self._queue.as_of is None and self._was_sent_here(worker)):
            report = State.QUEUE, ""
        else:
            entry = self._live_entry(worker)
            report = self._queue.state(self._key(worker)), entry.remark if entry else ""
        self._reported[worker] = report
        if report[0] is State.UNKNOWN:
            del self._reported[worker]
        return report

    def _live_entry(self, worker: WorkerId) -> QueueEntry | None:
        key = self._key(worker)
        return self._queue.entries[key] if self._queue.holds(key) else None

    def _was_sent_here(self, worker: WorkerId) -> bool:
        sent = any(submission.get("engine_name") == self.name.lower() for submission in worker.submissions()[-1:])
        return sent and not worker.has("refused")

    def _key(self, worker: WorkerId) -> Key:
        """Named as RWTH's Sisyphus names it, so that the jobs it has queued are taken over."""
        if worker not in self._keys:
            job_id = os.path.relpath(worker.job_path, os.path.join(gs.BASE_DIR, gs.WORK_DIR))
            self._keys[worker] = self._map_name(f"{job_id.replace('/', '.')}.{worker.task_name}"), worker.number
        return self._keys[worker]

    def _send(self, submission: Submission, offset: int) -> None:
        workers = submission.workers
        which = str(workers[0].number) if len(workers) == 1 else f"--index_from={self.index_variable}+{offset}"
        array = Array(
            name=arrays.array_name(self._key(workers[0])[0], offset),
            indices=[worker.number - offset for worker in workers],
            script=arrays.script(self._worker_command(submission, which), behind_gateway=bool(self.gateway)),
            rqmt=submission.rqmt,
            folder=gs.BASE_DIR,
            log_prefix=arrays.prepare_logs(workers, offset),
            resumable=submission.task.resumeable(),
        )
        for index, job_id in zip(array.indices, self.submit_array(array), strict=True):
            self._queue.note_submitted(QueueEntry(job_id, array.name, index, "queued"))

    def _worker_command(self, submission: Submission, which: str) -> list[str]:
        """`which` is the argument that tells the worker its number."""
        return submission.wrapped([*submission.call("worker", "--redirect_output"), which])
