"""The processes that a task has started: finding, signalling and ending them."""

import contextlib
import os
import signal
import time
from typing import Any

import psutil

from sisyphus.machine import host_name
from sisyphus.store.family import descendants
from sisyphus.store.locks import Lock

#: In the environment of a task's processes. It names one attempt, so they can be found after their worker has died.
ATTEMPT_VARIABLE = "SISYPHUS_ATTEMPT"


def pass_on_warning() -> None:
    """Send SIGUSR1 to each descendant that handles it. It would kill the others, a shell in between for example."""
    _send([process for process in descendants() if _handles(process.pid, signal.SIGUSR1)], signal.SIGUSR1)


def terminate_descendants(patience: float) -> None:
    processes = descendants()
    _send(processes, signal.SIGTERM)
    _wait(processes, patience)


def kill_leftovers_of(lock: Lock) -> None:
    """Of the last worker that held this lock, unless it still does."""
    holder = lock.holder()  # first, or it might be a worker that has started since
    if not lock.is_held():
        kill_leftovers(holder, os.path.dirname(lock.path))


def kill_leftovers(holder: dict[str, Any], job_path: str) -> None:
    """End what a dead worker of this machine has left running. `holder` is its lock's record."""
    if holder.get("host") != host_name():
        return
    folder = os.path.join(os.path.realpath(job_path), "")
    for _ in range(5):  # one may fork while the others are being killed
        leftovers = [process for process in psutil.process_iter() if _is_leftover(process, holder, folder)]
        if not leftovers:
            return
        _send(leftovers, signal.SIGKILL)
        _wait(leftovers, patience=5)


def _is_leftover(process: psutil.Process, holder: dict[str, Any], folder: str) -> bool:
    """A process that was forked, or given another environment, does not show the attempt, but shares the session.

    Session ids are used again in time, so such a process must also be working in the job's folder.
    """
    try:
        if process.pid in (os.getpid(), holder["pid"]) or process.status() == psutil.STATUS_ZOMBIE:
            return False
        if os.getsid(process.pid) == holder["pid"] and os.path.join(process.cwd(), "").startswith(folder):
            return True
        return process.environ().get(ATTEMPT_VARIABLE) == holder["attempt"]
    except (psutil.Error, OSError):
        return False


def _handles(pid: int, number: int) -> bool:
    try:
        with open(f"/proc/{pid}/status", errors="replace") as file:
            mask = next(line.split()[1] for line in file if line.startswith("SigCgt:"))
    except (OSError, StopIteration):
        return True  # this system does not tell
    return bool(int(mask, 16) >> (number - 1) & 1)


def _send(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _wait(processes: list[psutil.Process], patience: float) -> None:
    deadline = time.monotonic() + patience
    while any(map(_is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
