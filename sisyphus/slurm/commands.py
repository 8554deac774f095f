"""Slurm's commands, here or behind an ssh gateway, and what their output means."""

import math
import os
import shlex
import shutil
import subprocess
from typing import NamedTuple

from sisyphus.errors import SisyphusError

#: They say which cluster to talk to. Other SLURM_* and SQUEUE_* variables describe a job around the manager,
#: or would hide jobs from it.
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


class CommandFailed(Exception):
    """The text is what the command printed."""


class QueueRow(NamedTuple):
    """One element of an array job."""

    job_id: str  # such as 123_4
    element: str
    state: str
    reason: str
    name: str
    folder: str  # from which it was submitted

    @property
    def age_order(self) -> int:
        return int(self.job_id.partition("_")[0])


class Partition(NamedTuple):
    name: str
    is_default: bool
    hours: float
    memory: float  # GiB on a node


class SlurmCommands:
    def __init__(self, gateway: str | None, timeout: float) -> None:
        self.gateway = gateway
        self.timeout = timeout

    def check_installed(self) -> None:
        program = "ssh" if self.gateway else "squeue"
        if not shutil.which(program):
            raise SisyphusError(
                f"The settings ask for Slurm, but there is no `{program}` on this machine. "
                "Start the manager on a login node, or name one as the engine's `gateway`."
            )

    def sbatch(self, options: list[str], script: str) -> str:
        """Returns the job's id. After a failure, the job may have been submitted all the same."""
        output = self._run(["sbatch", "--parsable", *options], script)
        ids = [word for line in output.splitlines() if (word := line.partition(";")[0].strip()).isdigit()]
        if not ids:
            raise CommandFailed(f"sbatch gave no job id, but said: {output.strip()}")
        return ids[-1]

    def squeue(self) -> list[QueueRow]:
        """All of this user's array jobs, with those that ended in the last minutes."""
        options = ["--me", "--all", "--noheader", "--array", "--states=all", "--format=%i|%K|%T|%r|%j|%Z"]
        fields = [line.split("|", 5) for line in self._run(["squeue", *options]).splitlines()]
        return [QueueRow(*row) for row in fields if len(row) == 6 and row[1].isdigit()]

    def final_state(self, job_id: str) -> str:
        """From the accounting database; empty if the cluster has none."""
        try:
            return self._run(["sacct", "--noheader", "--parsable2", "-X", "--format=State", "-j", job_id]).strip()
        except CommandFailed:
            return ""

    def partitions(self) -> list[Partition]:
        """One entry for each kind of node in each partition; none if Slurm does not answer."""
        try:
            lines = self._run(["sinfo", "--all", "--exact", "--noheader", "--format=%P|%l|%m"]).splitlines()
        except CommandFailed:
            return []
        rows = [row for line in lines if len(row := line.split("|")) == 3 and row[2].isdigit()]
        return [Partition(name.rstrip("*"), "*" in name, _hours(time), int(mb) / 1024) for name, time, mb in rows]

    def as_typed(self, command: list[str]) -> str:
        return shlex.join(["ssh", self.gateway, *command] if self.gateway else command)

    def _run(self, command: list[str], text: str = "") -> str:
        name = command[0]
        if self.gateway:
            command = ["ssh", "-o", "BatchMode=yes", self.gateway, shlex.join(command)]
        environment = {
            variable: value
            for variable, value in os.environ.items()
            if variable.startswith(_CLUSTER_VARIABLES) or not variable.startswith(("SLURM_", "SQUEUE_"))
        }
        try:
            done = subprocess.run(
                command, input=os.fsencode(text), capture_output=True, env=environment, timeout=self.timeout
            )
        except subprocess.TimeoutExpired:
            raise CommandFailed(f"{name} timed out after {self.timeout:g} s") from None
        if done.returncode:
            raise CommandFailed(os.fsdecode(done.stderr).strip() or f"{name} ended with status {done.returncode}")
        return os.fsdecode(done.stdout)


def _hours(limit: str) -> float:
    """From Slurm's [[D-]H:]M:S, or "infinite"."""
    if ":" not in limit:
        return math.inf
    days, _, clock = limit.rpartition("-")
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return 24 * int(days or 0) + seconds / 3600
