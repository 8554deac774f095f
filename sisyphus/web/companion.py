"""The view of `sis manager --http`.

It runs in a fork of the manager, which has the graph without loading it again. So no request can hold the manager
up, or change its jobs in memory.
"""

import contextlib
import ctypes
import logging
import mmap
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from sisyphus.graph import graph
from sisyphus.web.listener import Listener, listen

log = logging.getLogger(__name__)

#: Seconds that a fork is kept at least, however quickly callbacks add targets.
_SHORTEST_LIFE = 3
#: A page counts as open for so many seconds after it has asked for news. It does so every 1.5.
_OPEN_FOR = 10
#: Once the manager has ended, the view waits at most so long for an open page to ask, and then so long for the rest.
_LAST_CALL, _LAST_ANSWERS = 10, 2


class Companion:
    """Takes the port at once, and serves from the first `catch_up` on."""

    def __init__(self, port: int) -> None:
        self._listener = listen(port)
        self._child: tuple[int, int] | None = None  # its process id, and a pipe whose end it does not outlive
        self._targets_shown = 0
        self._forked_at = -float("inf")
        #: When a page last asked for news, in memory that the forks share.
        self._polled_at = ctypes.c_double.from_buffer(mmap.mmap(-1, ctypes.sizeof(ctypes.c_double)))
        self._polled_at.value = -float("inf")

    def catch_up(self) -> None:
        """Replace the fork if the graph has grown."""
        if len(graph.targets) == self._targets_shown or time.monotonic() < self._forked_at + _SHORTEST_LIFE:
            return
        if not self._targets_shown:
            self._listener.announce()
        self._end_child()
        self._targets_shown, self._forked_at = len(graph.targets), time.monotonic()
        try:
            self._fork()
        except OSError as error:
            log.warning(f"Warning: the view cannot start ({error.strerror}). The work goes on without it.")

    def close(self) -> None:
        """An open page is first shown how the work has ended."""
        try:
            if self._child and time.monotonic() < self._polled_at.value + _OPEN_FOR:
                self._show_end()
        finally:
            self._end_child()
            self._listener.socket.close()

    def _show_end(self) -> None:
        self._end_child()
        began = time.monotonic()
        with contextlib.suppress(OSError):
            self._fork(is_last=True)
            while self._polled_at.value < began and time.monotonic() < began + _LAST_CALL:
                time.sleep(0.05)
            if self._polled_at.value >= began:
                time.sleep(_LAST_ANSWERS)

    def _fork(self, is_last: bool = False) -> None:
        their_end, our_end = os.pipe()
        if (pid := os.fork()) == 0:
            _become_view(self._listener, their_end, self._polled_at, is_last)
        os.close(their_end)
        self._child = pid, our_end

    def _end_child(self) -> None:
        if self._child:
            (pid, pipe), self._child = self._child, None
            os.close(pipe)
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _become_view(listener: Listener, lifeline: int, polled_at: ctypes.c_double, is_last: bool) -> NoReturn:
    """Never returns into the manager's code, nor runs its exit handlers."""
    try:
        os.setsid()  # out of reach of the terminal's Ctrl-C
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _let_go_of_files(keep={2, lifeline, listener.socket.fileno()})
        threading.Thread(target=_end_with_manager, args=(lifeline,), daemon=True).start()
        from sisyphus.web.app import serve
        from sisyphus.web.snapshot import Observer

        def on_poll() -> None:
            polled_at.value = time.monotonic()

        serve(listener, Observer(is_last=is_last), until=lambda: False, on_poll=on_poll)
    except Exception as error:
        os.write(2, f"Warning: the view has stopped ({error!r}). The work goes on without it.\n".encode())
    finally:
        os._exit(1)


def _let_go_of_files(keep: set[int]) -> None:
    """The manager's pipes must close when it closes them. Their numbers stay taken, since objects still hold them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - keep - {nothing}:
        os.dup2(nothing, descriptor, inheritable=descriptor < 2)
    sys.stdout = sys.stderr = os.fdopen(nothing, "w", errors="replace")


def _end_with_manager(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(0)
