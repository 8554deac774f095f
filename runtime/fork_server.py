"""Runs `merope` commands in forks of a process that has already imported torch, which saves seconds for each.

    python -m runtime.fork_server DESCRIPTOR ADDRESS MODULE...

DESCRIPTOR listens at ADDRESS. The server ends when the file ADDRESS is removed, when it has been idle for a minute, or
when a file that it has imported changes, so a command runs the code as it is when it starts. Commands that are running
go on.

A client sends its output and error descriptors, and a line of JSON. It gets a line with the command's process id, and
then one with its exit status. If the connection ends before the first, nothing has run. If the client goes, the
command is killed.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import signal
import site
import socket
import sys
import tempfile
import threading
import time

_IDLE_SECONDS = 60
_POLL_SECONDS = 0.2


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    if os.fork():  # Leave the process tree of the task that has started us.
        os._exit(0)
    ending = _QuickEnding()
    started = time.time_ns()
    printed = _preload(sys.argv[3:])
    connection = _serve(listener, sys.argv[2], started, is_usable=printed is not None)
    _supervise(connection)
    _enter_request(connection)
    sys.stderr.buffer.write(printed or b"")
    open_files = _open_files()
    try:
        runpy.run_module("runtime", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if not end.code:
            ending.allow(open_files)
        raise


class _QuickEnding:
    """Skips the interpreter's teardown after a success. In a fork, that takes as long as a small task."""

    def __init__(self) -> None:
        self._pid, self._open_files = 0, 0
        self._flush_c_streams = ctypes.CDLL(None).fflush
        atexit.register(self._end)  # first, and so called after all other handlers and the end of all threads

    def allow(self, open_files: int) -> None:
        """Unless more files than these are open then, which only the teardown would write out."""
        self._pid, self._open_files = os.getpid(), open_files

    def _end(self) -> None:
        if os.getpid() == self._pid and _open_files() <= self._open_files:
            sys.stdout.flush()
            sys.stderr.flush()
            self._flush_c_streams(None)
            os._exit(0)


def _open_files() -> int:
    return len(os.listdir("/dev/fd"))


def _preload(modules: list[str]) -> bytes | None:
    """Returns what the modules have printed, which belongs in every log, or None if one has failed."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # as `merope` does, and before torch reads it
    gc.disable()
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 1)
        os.dup2(printed.fileno(), 2)
        try:
            for name in modules:
                importlib.import_module(name)
            if numba := sys.modules.get("numba"):
                numba.njit(lambda: 0)()  # Most of numba is imported when it first compiles or loads a function.
        except Exception:
            return None
        gc.freeze()
        gc.enable()
        printed.seek(0)
        return printed.read()


def _serve(listener: socket.socket, address: str, started: int, is_usable: bool) -> socket.socket:
    """Returns only in a fork, with its connection."""
    last_request = time.monotonic()
    files = [file for module in list(sys.modules.values()) if (file := _file_of(module))]
    files += [*site.getsitepackages(), site.getusersitepackages()]
    versions = list(map(_version, files))
    now = time.time_ns()
    is_current = not any(started <= version[2] <= now for version in versions if version)  # or edited while importing
    while is_current and os.path.exists(address) and time.monotonic() - last_request < _IDLE_SECONDS:
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # Ignoring SIGCHLD would drop their CPU time from every account.
                pass
        if not select.select([listener], [], [], _POLL_SECONDS)[0]:
            continue
        if list(map(_version, files)) != versions:
            break
        connection, last_request = listener.accept()[0], time.monotonic()
        if is_usable and os.fork() == 0:
            listener.close()
            return connection
        connection.close()
    with contextlib.suppress(OSError):
        os.unlink(address)
    os._exit(0)


def _file_of(module: object) -> str | None:
    return getattr(module, "__dict__", {}).get("__file__")  # A lazy module would act on being asked for an attribute.


def _version(file: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns  # rsync and `cp -p` backdate the mtime


def _supervise(connection: socket.socket) -> None:
    """Returns only in a further fork. Its parent stays to report the exit status, which nobody else can learn."""
    os.setsid()
    if (pid := os.fork()) == 0:
        return

    def kill_when_client_goes() -> None:
        hang_up = select.poll()
        hang_up.register(connection, select.POLLHUP)
        hang_up.poll()
        os.killpg(0, signal.SIGKILL)

    # A command may signal its whole process group.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    watcher = threading.Thread(target=kill_when_client_goes, daemon=True)
    watcher.start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % status)
    if status:
        watcher.join()  # which also ends the loader processes that a killed command has left
    os._exit(0)


def _enter_request(connection: socket.socket) -> None:
    """Become what `python -m runtime` would be if the client had started it."""
    with connection, connection.makefile("rb") as lines:
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 2)
        request = json.loads(lines.readline())
        for number, descriptor in enumerate(descriptors, 1):
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.chdir(request["folder"])
        connection.sendall(b"%d\n" % os.getpid())
    os.environ.update(request["variables"])
    sys.argv[1:] = request["arguments"]
    if not sys.flags.safe_path:
        sys.path[0] = request["folder"]
    importlib.invalidate_caches()
    # A new process draws its own seeds. Python's `random` sees to that itself.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


if __name__ == "__main__":
    main()
