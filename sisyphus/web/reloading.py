"""How `sis web` follows edits. A process cannot forget a graph, so a new one takes over its port and token."""

import contextlib
import os
import socket
import sys
import time
import traceback
from collections.abc import Iterable
from typing import NoReturn

from sisyphus import global_settings as gs
from sisyphus.errors import is_users_file
from sisyphus.web.listener import Listener

#: Unlike the arguments, the environment is hidden from other users.
_HANDOVER = "SISYPHUS_WEB_HANDOVER"


class Reloader:
    """Create it before the graph is loaded, and call `watch` afterwards."""

    def __init__(self) -> None:
        #: That of the process before, if there was one.
        self.listener: Listener | None = None
        self._is_second_try = self._was_saved_meanwhile = False
        self._began = time.time_ns()
        self._as_loaded: dict[str, int] = {}
        if _HANDOVER in os.environ:
            descriptor, token, is_second_try = os.environ.pop(_HANDOVER).split()
            os.set_inheritable(int(descriptor), False)
            self.listener = Listener(socket.socket(fileno=int(descriptor)), token)
            self._is_second_try = is_second_try == "True"

    def watch(self, error: Exception | None) -> None:
        """`error` has stopped the loading. The modules that it went through are not in `sys.modules`."""
        files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
        if error:
            files += [
                getattr(error, "filename", None),
                *(f.filename for f in traceback.extract_tb(error.__traceback__)),
            ]
        self._as_loaded = _modification_times(f for f in files if isinstance(f, str) and is_users_file(f, gs.BASE_DIR))
        # Such a file may have been read too early. But a config that writes a module must not load for ever.
        self._was_saved_meanwhile = not self._is_second_try and any(
            self._began <= saved <= time.time_ns() for saved in self._as_loaded.values()
        )

    def is_due(self) -> bool:
        """Not for a file that is absent: editors and git remove one before they write it."""
        now = _modification_times(self._as_loaded)
        return self._was_saved_meanwhile or any(saved != self._as_loaded[file] for file, saved in now.items())

    def restart(self, listener: Listener) -> NoReturn:
        """Requests wait at the socket until the new process has loaded its graph."""
        print("The code was edited; loading it again.", file=sys.stderr, flush=True)
        listener.socket.set_inheritable(True)
        os.chdir(gs.BASE_DIR)
        handover = {_HANDOVER: f"{listener.socket.fileno()} {listener.token} {self._was_saved_meanwhile}"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | handover)


def _modification_times(files: Iterable[str]) -> dict[str, int]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = os.stat(file).st_mtime_ns
    return times
