"""Slurm's side of a batch engine."""

import contextlib
import math
import re
import shlex
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sisyphus.engines import Array, BatchEngine, CommandFailed, NoAnswer, QueueEntry, QueueFull
from sisyphus.engines.base import Submission
from sisyphus.engines.rqmt import Rqmt
from sisyphus.errors import SisyphusError
from sisyphus.files import tail
from sisyphus.slurm import replies
from sisyphus.slurm.limits import Limits
from sisyphus.slurm.options import MemoryAllocationType, amounts, index_ranges, minutes, node_count, placement, words
from sisyphus.store.locks import Lock
from sisyphus.store.workdir import WorkerId

#: They say which cluster to talk to. Other SLURM_* and SQUEUE_* variables describe a job around the manager,
#: or would hide jobs from it.
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
#: For so long sbatch tries by itself while the whole cluster's queue is full.
_SBATCH_RETRY_SECONDS = 120


class SlurmEngine(BatchEngine):
    """Runs tasks as Slurm jobs. The setting `SLURM` takes these arguments, of which the first seven are RWTH's.

    A task's requirements `cpu`, `mem` and `time` become `--cpus-per-task`, `--mem` and `--time`; `gpu` and `gpu_type`
    become `--gres=gpu:TYPE:N`; `partition` becomes `--partition`; and `multi_node_slots` becomes `--nodes`, with the
    other amounts for each node. The requirement `sbatch_args` overrides all of these.

    Arrays are split to stay within `MaxArraySize`, `max_array_tasks` and a quarter of `MaxJobCount`, or sent one by one
    where they are disabled. In an array named `NAME+1000`, index 1 is worker 1001.

    Whether a task ran out of time or memory is taken from the worker's own measurements, Slurm's remarks, and `squeue`
    or else `sacct`, so accounting is not required.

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
        sbatch_args: Added to every submission, such as "--account=speech"; a string or a list.
        warning_seconds: How long before its time limit a resumable task gets SIGUSR1; at most a third of its time.
        timeout: Seconds for one Slurm command, and that a submission stays in doubt.
    """

    name = "Slurm"
    index_variable = "SLURM_ARRAY_TASK_ID"

    def __init__(
        self,
        default_rqmt: Rqmt | None = None,
        gateway: str | None = None,
        has_memory_resource: bool = True,
        auto_clean_eqw: bool = True,
        ignore_jobs: Collection[str] | None = (),
        memory_allocation_type: MemoryAllocationType | str = MemoryAllocationType.PER_NODE,
        job_name_mapping: Callable[[str], str] | None = None,
        *,
        partition: str | None = None,
        gpu_partition: str | None = None,
        sbatch_args: str | Sequence[str] = (),
        warning_seconds: int = 180,
        timeout: float = 30,
    ) -> None:
        super().__init__(
            default_rqmt, gateway, ignore_jobs=ignore_jobs, job_name_mapping=job_name_mapping, timeout=timeout
        )
        self._memory = MemoryAllocationType(memory_allocation_type) if has_memory_resource else None
        self._partition = partition
        self._gpu_partition = gpu_partition
        self._sbatch_args = sbatch_args
        self._warning_seconds = warning_seconds
        self._limits = Limits(self.run)
        self._has_arrays = True
        self._submitted_at: dict[str, float] = {}

    def options(self, rqmt: Rqmt) -> list[str]:
        """sbatch's options for these requirements. Of two that contradict each other, it takes the later."""
        options = ["--export=ALL", *amounts(rqmt, self._memory), *words(self._sbatch_args)]
        if partition := rqmt.get("partition") or (rqmt.get("gpu") and self._gpu_partition) or self._partition:
            options.append(f"--partition={partition}")
        return options + words(rqmt.get("sbatch_args") or ())

    def read_queue(self) -> list[QueueEntry]:
        options = ["--me", "--all", "--noheader", "--array", "--states=all", f"--format={replies.SQUEUE_FORMAT}"]
        entries = replies.queue_entries(self.run(["squeue", *options]), self._limits.accounts_are_enforced)
        return [replace(each, state="queued", remark="") if self._is_provisional(each) else each for each in entries]

    def submit_array(self, array: Array) -> list[str]:
        as_array = self._has_arrays or array.indices != [1]
        options = [
            *self._warning(array),
            *self.options(array.rqmt),
            # By name and folder the job is found again, so these cannot be overridden.
            f"--job-name={array.name}",
            f"--chdir={array.folder}",
            *([f"--array={index_ranges(array.indices)}"] if as_array else []),
            f"--output={array.log_prefix.replace('%', '%%')}{'%a' if as_array else 1}",
            "--open-mode=truncate",
        ]
        try:
            job_id = replies.submitted_id(self.run(["sbatch", "--parsable", *options], array.script))
        except CommandFailed as failure:
            if self.gateway and isinstance(failure, NoAnswer) and "retrying" in str(failure):
                failure.lingers = _SBATCH_RETRY_SECONDS  # ending ssh does not end what it has started
            if as_array and "Invalid job array" in str(failure):
                return self._after_invalid_array(array, failure)
            if array.rqmt.get("gpu") and re.search("node configuration is not|Invalid generic resource", str(failure)):
                raise CommandFailed(f"{failure}\n{self._gpu_advice()}") from None
            if "Invalid partition name" in str(failure) and (names := self._limits.partitions()):
                raise CommandFailed(f"{failure}\nThe partitions are: {', '.join(names)}.") from None
            raise replies.classified(failure) from None
        self._submitted_at[job_id] = time.monotonic()
        return [f"{job_id}_{index}" for index in array.indices] if as_array else [job_id]

    def cancel_command(self, job_ids: Sequence[str]) -> list[str]:
        elements: dict[str, list[int]] = {}
        for job_id in job_ids:
            array, _, index = job_id.partition("_")
            elements.setdefault(array, []).extend([int(index)] if index else [])
        return ["scancel", *(_elements_of(array, sorted(indices)) for array, indices in elements.items())]

    def max_array_index(self) -> int:
        limit = self._limits.max_array_index()
        self._has_arrays = limit >= 1
        return max(1, limit)

    def command_environment(self) -> Mapping[str, str]:
        return {
            name: value
            for name, value in super().command_environment().items()
            if name.startswith(_CLUSTER_VARIABLES) or not name.startswith(("SLURM_", "SQUEUE_"))
        }

    def has_gpus(self) -> bool:
        """Also if Slurm does not answer: a job that is refused does less harm than one that crawls."""
        return self._limits.partitions("gpu") != []

    def ceilings(self, rqmt: Rqmt) -> dict[str, float]:
        return self._limits.ceilings(placement(self.options(rqmt)))

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        """Asks the queue, else accounting, and reads Slurm's remarks: each of them may be all that a cluster has."""
        if not self._was_sent_here(worker):
            return {}
        evidence = tail(worker.engine_log(), 20)
        if entry := self._queue.entries.get(self._key(worker)):
            evidence += entry.remark
        elif job_id := Lock(worker.file("lock")).holder().get("slurm_job"):
            with contextlib.suppress(CommandFailed, SisyphusError):  # the cluster has no accounting
                evidence += self.run(["sacct", "--noheader", "--parsable2", "-X", "--format=State", "-j", job_id])
        cause: dict[str, Any] = {}
        if re.search("TIMEOUT|DUE TO TIME LIMIT", evidence):
            cause["used_time"] = worker.last_granted()["time"]
        if re.search("OUT_OF_MEMORY|oom.kill|[Ee]xceeded (job |step )?memory limit", evidence):
            cause["out_of_memory"] = True
        return cause

    def _is_provisional(self, entry: QueueEntry) -> bool:
        """Until the scheduler has looked at a new job, PartitionConfig also stands for a partition that is down."""
        if entry.remark != "PartitionConfig":
            return False
        age = time.monotonic() - self._submitted_at.get(entry.job_id.partition("_")[0], -math.inf)
        return age < self._limits.seconds_until_scheduled()

    def _after_invalid_array(self, array: Array, failure: CommandFailed) -> list[str]:
        """The limit was not known, or has changed."""
        self._limits.forget()
        if array.indices[-1] > self.max_array_index():
            raise QueueFull(str(failure)) from None
        if not self._has_arrays:
            return self.submit_array(array)
        advice = "`scontrol show config` does not tell MaxArraySize. Give the task a lower `parallel`."
        raise CommandFailed(f"{failure}\n{advice}") from None

    def _gpu_advice(self) -> str:
        if names := self._limits.partitions("gpu"):
            return f"It asks for a GPU. The partitions that have any, for `gpu_partition`, are: {', '.join(names)}."
        return "It asks for a GPU, and sinfo shows none."

    def _warning(self, array: Array) -> list[str]:
        """A task that cannot resume is better left its last minutes. `B:` signals the worker alone."""
        seconds = min(self._warning_seconds, 60 * minutes(array.rqmt) // 3)
        return [f"--signal=B:USR1@{seconds}"] if seconds and array.resumable else []

    def _worker_command(self, submission: Submission, which: str) -> list[str]:
        if node_count(submission.rqmt) == 1:
            return super()._worker_command(submission, which)
        on_each_node = shlex.join(submission.wrapped([*submission.call("node"), which]))
        return [*submission.call("worker", "--redirect_output", f"--on_each_node={on_each_node}"), which]


def _elements_of(array: str, indices: list[int]) -> str:
    if len(indices) > 1:
        return f"{array}_[{index_ranges(indices)}]"
    return f"{array}_{indices[0]}" if indices else array
