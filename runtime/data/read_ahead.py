"""Computing a stream of results ahead of time, in forked processes.

torch's DataLoader would do, but it needs room in /dev/shm, makes its consumer wait for a handshake for each tensor, and
reports a dead process from a signal handler, so at any line of the program.
"""

import contextlib
import gc
import io
import itertools
import multiprocessing
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, TypeVar

from runtime.errors import MeropeError

T = TypeVar("T")
Work = Iterable[Callable[[], Any]]
_RESULTS_AHEAD = 4  # for each process


class _End(NamedTuple):
    error: Exception | None = None


def read_ahead(work: Work, processes: int, receive: Callable[[Any], T]) -> Generator[T, None, None]:
    """`receive(call())` for each call in `work`, in order. Closing the generator ends the processes.

    Every process goes through its own copy of `work` and makes every n-th call, so `work` must not depend on chance.
    `receive` runs in a thread of this process.
    """
    if not processes:
        yield from (receive(call()) for call in work)
        return
    with contextlib.ExitStack() as stack:
        readers = []
        for number in range(processes):
            readers.append(_Reader(itertools.islice(work, number, None, processes), receive))
            stack.callback(readers[-1].close)
        for reader in readers:  # only now, since a fork beside a running thread is the less safe
            reader.start()
        for reader in itertools.cycle(readers):
            if isinstance(result := reader.results.get(), _End):
                if result.error:
                    raise result.error
                return
            yield result


class _Reader(threading.Thread):
    """A process, and the thread that collects its results."""

    def __init__(self, work: Work, receive: Callable[[Any], Any]) -> None:
        super().__init__(daemon=True)
        self.receive = receive
        self.results: queue.Queue[Any] = queue.Queue(_RESULTS_AHEAD)
        self.ours, theirs = socket.socketpair()
        with theirs:
            self.process = multiprocessing.get_context("fork").Process(target=self._send, args=(work, theirs))
            self.process.daemon = True
            self.process.start()

    def _send(self, work: Work, theirs: socket.socket) -> None:
        gc.freeze()  # the parent's garbage may hold GPU memory or open files, which only the parent can let go of
        for meant_for_parent in (signal.SIGINT, signal.SIGUSR1):
            signal.signal(meant_for_parent, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # at exit, multiprocessing sends it and waits
        self.ours.close()
        threading.Thread(target=_end_with_parent, args=(theirs,), daemon=True).start()
        with contextlib.suppress(ConnectionError), theirs.makefile("wb") as stream:
            for result in _results(work):
                pickle.dump(result, stream, protocol=5)
                stream.flush()

    def run(self) -> None:
        stream, result = _WholeReads(self.ours), None
        while not isinstance(result, _End):
            try:
                result = pickle.load(stream)
                result = result if isinstance(result, _End) else self.receive(result)
            except (EOFError, pickle.UnpicklingError):
                result = _End(MeropeError("A loader process has died, perhaps for lack of memory."))
            except Exception as error:
                result = _End(error)
            self.results.put(result)

    def close(self) -> None:
        if sys.is_finalizing():  # multiprocessing has ended the process, and the thread will never run again
            return
        self.process.kill()
        self.process.join()
        while self.is_alive():  # it may be waiting for room in the queue
            with contextlib.suppress(queue.Empty):
                self.results.get_nowait()
            self.join(0.001)
        self.ours.close()


def _end_with_parent(connection: socket.socket) -> None:
    """Even in the middle of a slow read: a fork keeps its parent's connections to other ranks open, and its locks."""
    with contextlib.suppress(OSError):
        connection.recv(1)  # the parent sends nothing
    os._exit(0)


def _results(work: Work) -> Iterable[Any]:
    try:
        yield from (call() for call in work)
        yield _End()
    except (MeropeError, OSError) as error:
        yield _End(error)
    except Exception:
        yield _End(RuntimeError(f"In a loader process:\n{traceback.format_exc()}"))


class _WholeReads(io.RawIOBase):
    """Fills even a large array in one system call, so without asking for the GIL again and again."""

    def __init__(self, source: socket.socket) -> None:
        self.source = source

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and (count := self.source.recv_into(view[filled:], 0, socket.MSG_WAITALL)):
            filled += count
        return filled
