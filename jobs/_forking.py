"""Starting the runtime through `runtime/fork_server.py`, where a task runs on its manager's machine.

Libraries read their environment as they are imported, so there is a server for each environment. Whichever task first
misses one starts it.
"""

import contextlib
import hashlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

import sisyphus

_ATTEMPT = "SISYPHUS_ATTEMPT"  # the one variable that differs from task to task

# What a server imports: the libraries, and the code of the tasks that experiments have by the hundred.
FOR_TEXT = ("numba", "runtime.cli._warm_up", "runtime.tasks.score", "runtime.tasks.tune_scales")
FOR_MODELS = (
    *("numba", "torch", "runtime.cli._warm_up"),
    *("runtime.tasks.search", "runtime.models.families.ctc", "runtime.models.encoders.conformer"),
)


def run(arguments: Sequence[str], environment: Mapping[str, str], libraries: Sequence[str]) -> int | None:
    """The exit status of `python -m runtime` with these arguments, or None if it has to be started anew."""
    if sys.platform != "linux" or not hasattr(sisyphus, "IMPLEMENTATION"):  # macOS's libraries do not survive a fork
        return None
    from sisyphus.store import family  # RWTH's Sisyphus lacks it

    if family.launcher_folder is None:
        return None
    shared = {name: value for name, value in environment.items() if name != _ATTEMPT}
    own = {name: value for name, value in environment.items() if name == _ATTEMPT}
    address = os.path.join(family.launcher_folder, _server_name(shared, libraries))
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        try:
            if not os.path.exists(address):
                _start_server(address, shared, libraries)
            connection.connect(address)
            socket.send_fds(connection, [b"\0"], [1, 2])
            request = {"arguments": list(arguments), "folder": os.getcwd(), "variables": own}
            connection.sendall(json.dumps(request).encode() + b"\n")
            pid = int(answers.readline())
        except ConnectionRefusedError:  # The server was killed. The next task starts another.
            with contextlib.suppress(OSError):
                os.unlink(address)
            return None
        except (OSError, ValueError):
            return None
        with family.adopting(pid):
            return int(answers.readline() or -signal.SIGKILL)  # There is no answer if its supervisor was killed.


def _server_name(environment: Mapping[str, str], libraries: Sequence[str]) -> str:
    """From all that a process would inherit from this one."""
    os.umask(umask := os.umask(0o077))
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name.startswith("RLIMIT_")]
    inherited = [sorted(environment.items()), umask, limits, os.nice(0), sorted(os.sched_getaffinity(0))]
    return hashlib.sha256(ascii([libraries, inherited]).encode()).hexdigest()[:16]


def _start_server(address: str, environment: Mapping[str, str], libraries: Sequence[str]) -> None:
    """Clients can connect at once, and wait while it imports."""
    with socket.socket(socket.AF_UNIX) as listener:
        draft = f"{address}.{os.getpid()}"
        listener.bind(draft)
        try:
            listener.listen(socket.SOMAXCONN)
            os.link(draft, address)
        except FileExistsError:  # Another task was quicker.
            return
        finally:
            os.unlink(draft)
        subprocess.run(
            [sys.executable, "-m", "runtime.fork_server", str(listener.fileno()), address, *libraries],
            env=environment,
            cwd=os.path.dirname(address),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
