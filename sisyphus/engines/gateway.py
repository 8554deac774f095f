"""Running a scheduler's commands, here or behind an ssh gateway, and the ways in which they fail."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from sisyphus.errors import SisyphusError

_SSH_FAILED = 255


class CommandFailed(Exception):
    """The scheduler has said no. The text is what its command printed."""


class NoAnswer(CommandFailed):
    """The scheduler is out of reach for now. What it was asked to do may have happened all the same."""

    #: Seconds for which a command that was given up on may still be at work.
    lingers: float = 0


class QueueFull(CommandFailed):
    """The scheduler has taken nothing, but may take fewer workers, or the same ones later."""


def run_command(
    command: Sequence[str], stdin: str, gateway: str | None, timeout: float, environment: Mapping[str, str]
) -> str:
    name = os.path.basename(command[0])
    if gateway:
        command = ["ssh", "-o", "BatchMode=yes", gateway, shlex.join(command)]
    if not shutil.which(command[0]):
        raise SisyphusError(
            f"The settings ask for a cluster, but there is no `{command[0]}` on this machine. "
            "Start the manager on a login node, or name one as the engine's `gateway`."
        )
    try:
        done = subprocess.run(command, input=os.fsencode(stdin), capture_output=True, env=environment, timeout=timeout)
    except subprocess.TimeoutExpired as expired:
        said = _own_words(name, expired.stderr or b"")
        raise NoAnswer(f"{said}\n{name} timed out after {timeout:g} s".strip()) from None
    if not done.returncode:
        return os.fsdecode(done.stdout)
    said = _own_words(name, done.stderr)
    if gateway and done.returncode == _SSH_FAILED and not said:  # sbatch, for one, has this status too
        raise NoAnswer(os.fsdecode(done.stderr).strip().rpartition("\n")[2] or f"ssh to {gateway} has failed")
    raise CommandFailed(said or os.fsdecode(done.stderr).strip() or f"{name} ended with status {done.returncode}")


def as_typed(command: Sequence[str], gateway: str | None) -> str:
    return shlex.join(["ssh", gateway, shlex.join(command)] if gateway else command)


def _own_words(name: str, stderr: bytes) -> str:
    """From the first line that the command has signed. Before it come ssh's banner and the login shell's remarks."""
    _, signature, rest = f"\n{os.fsdecode(stderr)}".partition(f"\n{name}:")
    return (signature + rest).strip()
