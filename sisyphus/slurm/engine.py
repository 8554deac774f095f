"""The engine: submits each worker exactly once, whatever sbatch and squeue do.

Jobs are recognised by name and folder, never by an id that a crash could lose. Around each sbatch, a file in the
job's `engine/` marks the submission as in doubt. While that mark is fresh nothing is sent again, by this manager or
the next, and by the time it is stale the queue has shown whether the job exists.
"""

import dataclasses
import logging
import os
import re
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.rqmt import Rqmt
from sisyphus.files import remove, tail, write_atomically
from sisyphus.slurm import batch
from sisyphus.slurm.batch import MemoryAllocationType
from sisyphus.slurm.commands import CommandFailed, Partition, SlurmCommands
from sisyphus.slurm.queue import Key, Queue
from sisyphus.store.locks import Lock
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId

log = logging.getLogger(__name__)

#: Failures of sbatch that pass: a busy or restarting controller, a lost connection, a limit on queued jobs.
_PASSING = re.compile(r"timed? ?out|unable to contact|temporar|try again|connection|zero bytes|MaxSubmit|^ssh", re.I)


@dataclasses.dataclass
class _Outgoing:
    submission: Submission
    script: str
    recorded: bool = False
    #: What sbatch said against it. That only counts once a later look at the queue has not shown the job.
    refusal: str = ""
    failed_at: float = 0.0


class SlurmEngine(EngineBase):
    """The first seven arguments are those of RWTH's engine.

    Args:
        default_rqmt: For what a task does not state; over 1 core, 1 GiB and 1 hour.
        gateway: A host on which to run Slurm's commands, reachable by ssh without a password.
        has_memory_resource: False for a cluster that takes no memory option.
        auto_clean_eqw: Has no meaning for Slurm.
        ignore_jobs: Ids such as "123_1" of jobs that hang in the queue, to be treated as gone.
        memory_allocation_type: "per_cpu" makes the requirement `mem` an amount for each core.
        job_name_mapping: Rewrites job names. Different names must stay different.
        partition: For tasks that name none.
        gpu_partition: The same, for tasks with GPUs.
        sbatch_args: Added to every submission, such as "--account=speech".
        warning_seconds: How long before its time limit a resumable task gets SIGUSR1.
        timeout: Seconds for one Slurm command, and that a submission stays in doubt.
    """

    def __init__(
        self,
        default_rqmt: Rqmt | None = None,
        gateway: str | None = None,
        has_memory_resource: bool = True,
        auto_clean_eqw: bool = True,
        ignore_jobs: Collection[str] = (),
        memory_allocation_type: MemoryAllocationType | str = MemoryAllocationType.PER_NODE,
        job_name_mapping: Callable[[str], str] | None = None,
        *,
        partition: str | None = None,
        gpu_partition: str | None = None,
        sbatch_args: str | Sequence[str] = (),
        warning_seconds: int = 180,
        timeout: float = 30,
    ) -> None:
        self.default_rqmt = {"cpu": 1, "mem": 1, "time": 1} | (default_rqmt or {})
        memory = MemoryAllocationType(memory_allocation_type) if has_memory_resource else None
        self._site = batch.Site(partition, gpu_partition, sbatch_args, memory, warning_seconds)
        self._commands = SlurmCommands(gateway, timeout)
        self._queue = Queue(self._commands, ignore_jobs)
        self._map_name = job_name_mapping or str
        self._outbox: list[_Outgoing] = []
        self._unsent: set[WorkerId] = set()
        self._refusals: dict[WorkerId, str] = {}
        self._reported: dict[WorkerId, State] = {}  # what the manager believes, of all that is not UNKNOWN
        self._keys: dict[WorkerId, Key] = {}
        self._partitions: list[Partition] = []

    def submit(self, submission: Submission) -> None:
        self._outbox.append(_Outgoing(submission, batch.script(submission)))
        self._unsent.update(submission.workers)
        self._reported |= dict.fromkeys(submission.workers, State.QUEUE)

    def poll(self) -> set[WorkerId]:
        if self._queue.as_of is None:
            self._commands.check_installed()
        refreshed = (self._reported or self._queue.as_of is None) and self._queue.refresh_if_due()
        if not (refreshed or self._outbox):
            return set()
        self._send_outbox()
        return {worker for worker, state in list(self._reported.items()) if self.worker_state(worker) is not state}

    def worker_state(self, worker: WorkerId) -> State:
        if worker in self._refusals:
            state = State.QUEUE_ERROR
        elif worker in self._unsent or (self._queue.as_of is None and _was_sent_to_slurm(worker)):
            state = State.QUEUE
        else:
            state = self._queue.state(self._key(worker))
        self._reported[worker] = state
        if state is State.UNKNOWN:
            del self._reported[worker]
        return state

    def stop_command(self, worker: WorkerId) -> str | None:
        key = self._key(worker)
        return self._commands.as_typed(["scancel", self._queue.rows[key].job_id]) if self._queue.holds(key) else None

    def complaint(self, worker: WorkerId) -> str:
        if worker in self._refusals:
            return f"Slurm refuses it. Correct its requirements or the settings. {self._refusals[worker]}"
        if self._queue.state(self._key(worker)) is not State.QUEUE_ERROR:
            return ""
        reason = self._queue.rows[self._key(worker)].reason
        return f"Slurm will never run it ({reason}). Correct that, then remove it with `{self.stop_command(worker)}`."

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        """Asks the queue, else accounting, and reads Slurm's remarks: each of them may be all that a cluster has."""
        if not _was_sent_to_slurm(worker):
            return {}
        evidence = tail(worker.engine_log(), 20)
        if row := self._queue.rows.get(self._key(worker)):
            evidence += row.state
        elif job_id := Lock(worker.file("lock")).holder().get("slurm_job"):
            evidence += self._commands.final_state(job_id)
        cause: dict[str, Any] = {}
        if re.search("TIMEOUT|DUE TO TIME LIMIT", evidence):
            cause["used_time"] = worker.submissions()[-1]["time"]
        if re.search("OUT_OF_MEMORY|oom.kill|[Ee]xceeded (job |step )?memory limit", evidence):
            cause["out_of_memory"] = True
        return cause

    def ceilings(self, rqmt: Rqmt) -> dict[str, float]:
        self._partitions = self._partitions or self._commands.partitions()
        names = self._site.partitions_for(rqmt)
        usable = [p for p in self._partitions if (p.name in names if names else p.is_default)]
        return {"time": max(p.hours for p in usable), "mem": max(p.memory for p in usable)} if usable else {}

    def _key(self, worker: WorkerId) -> Key:
        """Named as RWTH's Sisyphus names it, so that the jobs it has queued are taken over."""
        if worker not in self._keys:
            job_id = os.path.relpath(worker.job_path, os.path.join(gs.BASE_DIR, gs.WORK_DIR))
            self._keys[worker] = self._map_name(f"{job_id.replace('/', '.')}.{worker.task_name}"), worker.number
        return self._keys[worker]

    def _send_outbox(self) -> None:
        """After a failure, the rest waits for the queue to answer again, instead of running into the same."""
        waiting: list[_Outgoing] = []
        last_failure = max((outgoing.failed_at for outgoing in self._outbox), default=0.0)
        for outgoing in self._outbox:
            if (self._queue.as_of or 0) > last_failure and self._send(outgoing):
                self._unsent.difference_update(outgoing.submission.workers)
            else:
                waiting.append(outgoing)
                last_failure = max(last_failure, 0 if outgoing.refusal else outgoing.failed_at)
        self._outbox = waiting

    def _send(self, outgoing: _Outgoing) -> bool:
        """Returns whether the submission is dealt with."""
        workers = [worker for worker in outgoing.submission.workers if self._needs_sending(worker)]
        mark = outgoing.submission.workers[0].folder.file(f"engine/{outgoing.submission.task.name()}.in_doubt")
        if not workers or outgoing.refusal:
            self._refusals |= dict.fromkeys(workers, outgoing.refusal)
            remove(mark)
            return True
        if self._in_doubt(mark):
            return False
        submission = dataclasses.replace(outgoing.submission, workers=workers)
        name, _ = self._key(workers[0])
        if not outgoing.recorded:
            submission.record(workers, "slurm", engine_info=name)
            outgoing.recorded = True
        write_atomically(mark, "")
        try:
            job_id = self._commands.sbatch(self._site.options(submission, name), outgoing.script)
        except CommandFailed as failure:
            outgoing.failed_at = time.monotonic()
            if _PASSING.search(str(failure)):
                write_atomically(mark, "")
                log.warning(f"Warning: {failure}. {name} is sent again unless it shows up in the queue.")
            else:
                outgoing.refusal = str(failure)
            return False
        for worker in workers:
            self._queue.note_submitted(self._key(worker), job_id)
        remove(mark)
        return True

    def _needs_sending(self, worker: WorkerId) -> bool:
        over = worker.has("finished") or worker.has("error") or worker.folder.is_finished()
        return os.path.isdir(worker.job_path) and not (over or self._queue.holds(self._key(worker)))

    def _in_doubt(self, mark: str) -> bool:
        """Whether the queue was last read too soon after an sbatch with an unknown result."""
        if not os.path.exists(mark):
            return False
        read_at = time.time() - (time.monotonic() - (self._queue.as_of or 0))
        return read_at < os.path.getmtime(mark) + self._commands.timeout


def _was_sent_to_slurm(worker: WorkerId) -> bool:
    return any(submission.get("engine_name") == "slurm" for submission in worker.submissions()[-1:])
