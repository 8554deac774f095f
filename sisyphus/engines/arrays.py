"""How the workers of a task become array jobs, whose indices a scheduler limits.

Worker number = offset + index. An array whose offset is not 0 carries it in its name, as `NAME+1000`, so the queue
alone says which workers it holds, whatever the limit was when it was sent.
"""

import dataclasses
import hashlib
import math
import os
import shlex
from collections.abc import Iterable, Sequence

from sisyphus import global_settings as gs
from sisyphus.engines.rqmt import Rqmt
from sisyphus.files import point_link, write_atomically
from sisyphus.store.workdir import WorkerId

#: The name of a task's arrays without the offset, and a worker's number.
Key = tuple[str, int]

#: They describe the machine or the login, and so have other values where a worker runs.
_OF_THIS_MACHINE = {"CUDA_VISIBLE_DEVICES", "HOME", "PWD", "SGE_STDERR_PATH", "SGE_TASK_ID", "TMP", "TMPDIR", "USER"}


@dataclasses.dataclass(frozen=True)
class Array:
    """What to submit: one script, to be run once for each index.

    Args:
        name: By this and the indices, it is found in the queue.
        indices: Ascending, from 1 to the engine's `max_array_index()`. With only one, the job need not be an array.
        script: For bash.
        rqmt: For each element, with `mem` in GiB and `time` in hours.
        folder: The working directory.
        log_prefix: The output of an element goes to this path followed by its index.
        resumable: Whether SIGUSR1 ahead of the time limit is of use to it.
    """

    name: str
    indices: list[int]
    script: str
    rqmt: Rqmt
    folder: str
    log_prefix: str
    resumable: bool


def offset_of(number: int, max_index: int) -> int:
    return (number - 1) // max_index * max_index


def array_name(task_name: str, offset: int) -> str:
    return f"{task_name}+{offset}" if offset else task_name


def key_of_element(name: str, index: int) -> Key:
    task_name, plus, offset = name.rpartition("+")
    return (task_name, int(offset) + index) if plus and offset.isdecimal() else (name, index)


def prepare_logs(workers: Sequence[WorkerId], offset: int) -> str:
    """Returns the array's log prefix. A scheduler names logs by index, so links lead from there to the workers'."""
    folder, task_name = workers[0].folder.file("engine"), workers[0].task_name
    if not offset:
        return f"{folder}/{task_name}."
    prefix = f"{folder}/.{task_name}+{offset}."
    for worker in workers:
        point_link(f"{prefix}{worker.number - offset}", os.path.basename(worker.engine_log()))
    return prefix


def script(command: list[str], behind_gateway: bool) -> str:
    """A scheduler hands on the environment of its submit command, which behind a gateway is not the manager's."""
    names = {name for name in os.environ if name.startswith("SIS_") or name == "PYTHONPATH"}
    if behind_gateway:
        names |= (os.environ.keys() & set(gs.DEFAULT_ENVIRONMENT_KEEP)) - _OF_THIS_MACHINE
        file = shlex.quote(_private_file(_exports(names)))
        patience = math.ceil(gs.WAIT_PERIOD_JOB_FS_SYNC)
        preamble = f"until [ -e {file} ] || ((SECONDS >= {patience})); do sleep 1; done\n. {file} || exit\n"
    else:
        preamble = _exports(names)
    return f"#!/bin/bash\n{preamble}cd {shlex.quote(gs.BASE_DIR)} && exec {shlex.join(command)}\n"


def _exports(names: Iterable[str]) -> str:
    lines = []
    for name in sorted(name for name in names if name.isascii() and name.isidentifier()):
        rest = ':"$PATH"' if name == "PATH" else ""  # the gateway's PATH has the scheduler's commands
        lines.append(f"export {name}={shlex.quote(os.environ[name])}{rest}\n")
    return "".join(lines)


def _private_file(text: str) -> str:
    """Variables hold tokens. Schedulers keep, log and show scripts, and a job's folder is there to be shared."""
    content = os.fsencode(text)
    path = os.path.join(gs.BASE_DIR, "log", f"environment.{os.getuid()}.{hashlib.sha256(content).hexdigest()[:12]}")
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, content, mode=0o600)
    return path
