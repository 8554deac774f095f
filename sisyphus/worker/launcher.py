"""Starts local workers by forking an interpreter that is already up, which takes milliseconds.

That interpreter, `sis launcher`, has imported this package and those that ask for it, but neither settings nor recipes.
So each worker is a process of its own with its own environment, and runs the code as it is when the worker starts.
Requests and reports of ended workers travel as JSON lines. The launcher ends with its manager; workers do not.
"""

import atexit
import contextlib
import ctypes
import gc
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.machine import THIS_SIS
from sisyphus.store import family
from sisyphus.store.locks import held_count
from sisyphus.store.workdir import WorkerId
from sisyphus.worker import attempt
from sisyphus.worker.lifecycle import Worker, stamped
from sisyphus.worker.preloading import Preloaded, preloadable

_PRELOAD = "SISYPHUS_PRELOAD"


class _LineReader:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.closed = False
        self._partial = b""

    def read(self) -> list[Any]:
        """The messages that have arrived. Never blocks."""
        while not self.closed and select.select([self.descriptor], [], [], 0)[0]:
            data = os.read(self.descriptor, 1 << 16)
            self.closed = not data
            self._partial += data
        *lines, self._partial = self._partial.split(b"\n")
        return [json.loads(line) for line in lines]


def _send(descriptor: int, message: Any) -> None:
    data = json.dumps(message).encode() + b"\n"
    with contextlib.suppress(BrokenPipeError):  # the other side's end is noticed when reading
        while data:
            data = data[os.write(descriptor, data) :]


class Launcher:
    """The manager's side. The process is started when first needed, and again if it was killed."""

    def __init__(self) -> None:
        self._process: Any = None
        self._reports = _LineReader(-1)
        self._held_back: dict[str, str] = {}
        self._started: set[WorkerId] = set()

    def start(self, worker: WorkerId, command: list[str], variables: dict[str, str]) -> None:
        """`variables` are added to the manager's environment."""
        if self._process is None:
            self._open()
        self._started.add(worker)
        request = {"worker": worker, "command": command, "variables": self._held_back | variables}
        _send(self._process.stdin.fileno(), request)

    def collect(self) -> tuple[list[WorkerId], list[WorkerId]]:
        """The workers that have ended, and those whose end will not be reported because the launcher died."""
        if self._process is None:
            return [], []
        ended = [WorkerId(*report) for report in self._reports.read()]
        self._started.difference_update(ended)
        if not self._reports.closed:
            return ended, []
        orphaned, self._started = list(self._started), set()
        self.close()
        return ended, orphaned

    def descriptors(self) -> list[int]:
        return [self._reports.descriptor] if self._process else []

    def close(self) -> None:
        if self._process is not None:
            self._process.communicate()
            self._process = None

    def _open(self) -> None:
        """The variables that make settings are held back from the launcher, and given to each worker."""
        settings = {name: value for name, value in os.environ.items() if name.startswith("SIS_")}
        others = {name: value for name, value in os.environ.items() if name not in settings}
        self._held_back = {"SIS_GLOBAL_SETTINGS_FILE": "settings.py"} | settings
        self._process = subprocess.Popen(
            [*THIS_SIS, "launcher"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=gs.BASE_DIR,
            env=others | {"SIS_GLOBAL_SETTINGS_FILE": "", _PRELOAD: json.dumps(preloadable())},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
        self._reports = _LineReader(self._process.stdout.fileno())


def launch_workers() -> int:
    """The launcher's side. Returns in the launcher when the manager has gone, and in each worker when it is done."""
    flush_c_streams = ctypes.CDLL(None).fflush
    preloaded = Preloaded(json.loads(os.environ.pop(_PRELOAD, "{}")))
    gc.freeze()  # spares each worker from copying the pages that a collection would touch
    with contextlib.suppress(OSError):
        family.launcher_folder = tempfile.mkdtemp(prefix="sis-")
        tempfile.tempdir = None  # A task may have another TMPDIR.
    request = _serve(preloaded)
    if request is None and family.launcher_folder:
        shutil.rmtree(family.launcher_folder, ignore_errors=True)
    # The first to be registered is the last to run.
    atexit.register(_leave_quickly, os.getpid(), len(os.listdir("/dev/fd")), flush_c_streams)
    return _become_worker(**request) if request else 0


def _serve(preloaded: Preloaded) -> dict[str, Any] | None:
    """In a forked child, returns its request."""
    requests = _LineReader(sys.stdin.fileno())
    children: dict[int, Any] = {}
    alarm, alarm_input = os.pipe()
    os.set_blocking(alarm_input, False)
    signal.set_wakeup_fd(alarm_input, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while not requests.closed:
        if alarm in select.select([requests.descriptor, alarm], [], [])[0]:
            os.read(alarm, 1 << 16)
        while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if os.WIFSIGNALED(status):
                _note_signal(WorkerId(*children[pid]), os.WTERMSIG(status))
            _send(sys.stdout.fileno(), children.pop(pid))
        for request in requests.read():
            preloaded.forget_if_edited()
            if (pid := os.fork()) == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.close(alarm)
                os.close(alarm_input)
                return request
            children[pid] = request["worker"]
    return None


def _note_signal(worker: WorkerId, number: int) -> None:
    """A killed worker gets no last word, and only its parent learns why. A log that is absent must stay so."""
    with (
        contextlib.suppress(OSError, ValueError),
        open(os.open(worker.file("log"), os.O_WRONLY | os.O_APPEND), "w") as log,
    ):
        log.write(stamped(f"Interrupted: killed by {signal.Signals(number).name} ({signal.strsignal(number)})"))


def _become_worker(worker: list[Any], command: list[str], variables: dict[str, str]) -> int:
    worker_id = WorkerId(*worker)
    os.setsid()
    os.environ.update(variables)
    attempt.close_input()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what fails next must not be taken for a report
    attempt.redirect_output(worker_id.engine_log())
    if command[:4] != [*THIS_SIS, "worker", "--redirect_output"] or len(command) != 7:
        try:  # the settings have a SIS_COMMAND or worker_wrapper of their own
            os.execvp(command[0], command)
        except OSError as error:
            raise SisyphusError(f"{command[0]} cannot be run: {error.strerror}.") from None
    sys.argv = command[1:]
    gs.load_settings()
    return Worker(worker_id).run()


def _leave_quickly(pid: int, files_at_start: int, flush_c_streams: Any) -> None:
    """Skip the interpreter's teardown, which in a forked process takes longer than a small task.

    Threads have been joined and exit handlers run by now. Only a file that the task has left open still needs it.
    """
    if os.getpid() == pid and len(os.listdir("/dev/fd")) <= files_at_start + held_count():
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        flush_c_streams(None)
        os._exit(0)  # nobody reads the status: the markers tell
