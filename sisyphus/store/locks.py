"""Locks that the kernel releases when their holder dies, so that none is ever stale."""

import contextlib
import errno
import json
import os
import time
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.machine import host_name

# Closing any descriptor of a file drops the process's lock on it, so a file that we hold is never opened again.
_held: "dict[str, Lock]" = {}
os.register_at_fork(after_in_child=_held.clear)


class Lock:
    """A file that is locked while its holder lives, and that describes the last holder even afterwards.

    Child processes do not inherit the lock. On a file system without locks, only holders on this machine are seen.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        #: What `holder` said just before `acquire` succeeded.
        self.previous_holder: dict[str, Any] = {}
        self._descriptor = -1

    def acquire(self, **details: Any) -> bool:
        """Take the lock, unless it is held."""
        if self.path in _held:
            return False
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        if not _is_free(descriptor, os.F_TLOCK):
            os.close(descriptor)
            return False
        self._descriptor, self.previous_holder = descriptor, _read_holder(descriptor)
        _held[self.path] = self
        record = json.dumps({"host": host_name(), "pid": os.getpid(), "since": time.time(), **details}).encode()
        with contextlib.suppress(OSError):  # on a full disk the lock works without its description
            os.pwrite(descriptor, record, 0)
            os.ftruncate(descriptor, len(record))
        return True

    def release(self) -> None:
        if _held.get(self.path) is self:
            os.close(_held.pop(self.path)._descriptor)

    def is_held(self) -> bool:
        """Asking never gets in the way of a process that wants the lock."""
        if self.path in _held:
            return True
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), open(self.path, "rb") as file:
            return not _is_free(file.fileno(), os.F_TEST)
        return False

    def holder(self) -> dict[str, Any]:
        """`host`, `pid`, `since` and the details of the present or last holder; empty if there was none."""
        if self.path in _held:
            return _read_holder(_held[self.path]._descriptor)
        with contextlib.suppress(FileNotFoundError), open(self.path, "rb") as file:
            return _read_holder(file.fileno())
        return {}


def held_count() -> int:
    """Each lock of this process keeps one file open."""
    return len(_held)


def manager_lock() -> Lock:
    """Held by the one manager of this setup."""
    return Lock(os.path.join(gs.BASE_DIR, "log", "manager.lock"))


def _is_free(descriptor: int, command: int) -> bool:
    """F_TLOCK also takes the lock if so, and F_TEST only asks."""
    try:
        os.lockf(descriptor, command, 0)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        holder = _read_holder(descriptor)  # this file system has no locks
        return not (holder.get("host") == host_name() and os.path.exists(f"/proc/{holder['pid']}"))
    return True


def _read_holder(descriptor: int) -> dict[str, Any]:
    try:
        return json.loads(os.pread(descriptor, 65536, 0))
    except ValueError:
        return {}
