"""From a submission to sbatch's options and script."""

import argparse
import dataclasses
import enum
import math
import os
import shlex
from collections.abc import Sequence

from sisyphus import global_settings as gs
from sisyphus.engines.base import Submission
from sisyphus.engines.rqmt import Rqmt


class MemoryAllocationType(enum.Enum):
    """Whether the requirement `mem` is for a whole node, or for each core."""

    PER_NODE = "per_node"
    PER_CPU = "per_cpu"


@dataclasses.dataclass(frozen=True)
class Site:
    """What holds for all jobs on a cluster. SlurmEngine describes the fields."""

    partition: str | None
    gpu_partition: str | None
    sbatch_args: str | Sequence[str]
    memory: MemoryAllocationType | None
    warning_seconds: int

    def options(self, submission: Submission, name: str) -> list[str]:
        """Of two options that contradict each other, sbatch takes the later."""
        first = submission.workers[0]
        output = os.path.join(first.job_path, "engine", first.task_name).replace("%", "%%")
        return [
            *self._warning(submission),
            *self.resources(submission.rqmt),
            # By name and folder the job is found again, so these cannot be overridden.
            f"--job-name={name}",
            f"--chdir={gs.BASE_DIR}",
            f"--array={','.join(str(worker.number) for worker in submission.workers)}",
            f"--output={output}.%a",
            "--open-mode=truncate",
        ]

    def resources(self, rqmt: Rqmt) -> list[str]:
        cpus, nodes = max(1, math.ceil(rqmt["cpu"])), _node_count(rqmt)
        options = [f"--time={_minutes(rqmt)}", f"--nodes={nodes}", f"--ntasks={nodes}", f"--cpus-per-task={cpus}"]
        if self.memory:
            option = "--mem" if self.memory is MemoryAllocationType.PER_NODE else "--mem-per-cpu"
            options.append(f"{option}={max(1, math.ceil(1024 * rqmt['mem']))}M")
        if gpus := math.ceil(rqmt.get("gpu") or 0):
            options.append(f"--gres=gpu:{rqmt['gpu_type']}:{gpus}" if rqmt.get("gpu_type") else f"--gres=gpu:{gpus}")
        options += _words(self.sbatch_args)
        if partition := rqmt.get("partition") or (gpus and self.gpu_partition) or self.partition:
            options.append(f"--partition={partition}")
        return options + _words(rqmt.get("sbatch_args") or ())

    def partitions_for(self, rqmt: Rqmt) -> list[str]:
        """Empty for the cluster's default."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("-p", "--partition", default="")
        return list(filter(None, parser.parse_known_args(self.resources(rqmt))[0].partition.split(",")))

    def _warning(self, submission: Submission) -> list[str]:
        """A task that cannot resume is better left its last minutes. `B:` signals the worker alone."""
        seconds = min(self.warning_seconds, 60 * _minutes(submission.rqmt) // 3)
        return [f"--signal=B:USR1@{seconds}"] if seconds and submission.task.resumeable() else []


def script(submission: Submission) -> str:
    """The worker takes its index from Slurm's environment."""
    if _node_count(submission.rqmt) > 1:
        on_each_node = shlex.join(submission.wrapped(submission.call("node")))
        command = submission.call("worker", "--redirect_output", f"--on_each_node={on_each_node}")
    else:
        command = submission.wrapped(submission.call("worker", "--redirect_output"))
    # Behind a gateway, sbatch does not see the manager's environment.
    names = sorted(name for name in os.environ if name.startswith("SIS_") or name == "PYTHONPATH")
    exports = [f"export {shlex.quote(f'{name}={os.environ[name]}')}\n" for name in names]
    return f"#!/bin/bash\n{''.join(exports)}exec {shlex.join(command)}\n"


def _node_count(rqmt: Rqmt) -> int:
    return int(rqmt.get("multi_node_slots") or 1)


def _minutes(rqmt: Rqmt) -> int:
    return max(1, math.ceil(round(60 * rqmt["time"], 6)))  # 0 would mean no limit


def _words(arguments: str | Sequence[str]) -> list[str]:
    return shlex.split(arguments) if isinstance(arguments, str) else [str(word) for word in arguments]
