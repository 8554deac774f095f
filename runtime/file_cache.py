"""A cache of large input files on a node's own disk, shared by the jobs that run there.

It is set up through the environment, so that workers and the runtime processes which they start agree:

    MEROPE_FILE_CACHE_DIR      the folder; without it (or a command) nothing is cached
    MEROPE_FILE_CACHE_GB       its size limit
    MEROPE_FILE_CACHE_COMMAND  a site's own command instead, which takes a file and prints the name of its copy
"""

import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from runtime.errors import MeropeError

__all__ = ["cf"]  # users' copies of settings.py import it

log = logging.getLogger(__name__)

DEFAULT_GIGABYTES = 20
COMMAND_SECONDS = 3600

_ENTRY_NAME = re.compile("[0-9a-f]{15}")  # read as a number, it is an offset in the lock file


def cf(filename: str | os.PathLike[str]) -> str:
    """The name of a local copy of `filename`; the name itself if there is no cache, or if caching fails."""
    original = os.fspath(filename)
    if not os.path.isfile(original):
        return original
    try:
        if command := os.environ.get("MEROPE_FILE_CACHE_COMMAND"):
            return _ask_site_command(command, original)
        if folder := os.environ.get("MEROPE_FILE_CACHE_DIR"):
            return str(_open_cache(os.path.realpath(folder), os.getpid()).fetch(Path(original), _size_limit()))
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("Reading %s in place, since it cannot be cached: %s", original, error)
    return original


class _Cache:
    """Each copy lies in a folder of its own, named for the original's path, size and modification time.

    Processes coordinate through locks on single bytes of one file, which end with the process that holds them.
    Byte 0 is held while the folder is changed. Whoever has asked for a copy shares that copy's byte from then on,
    so no file is evicted under a running job.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._locks = os.open(folder / "locks", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)  # never closed
        self._in_use: set[str] = set()  # a process is not stopped by its own locks
        self._thread_lock = threading.Lock()

    def fetch(self, original: Path, limit_bytes: float) -> Path:
        if original.resolve().is_relative_to(self._folder):
            return original
        name = _entry_name(original)
        copy = self._folder / name / original.resolve().name
        with self._thread_lock:
            fcntl.lockf(self._locks, fcntl.LOCK_SH, 1, _lock_offset(name))
            self._in_use.add(name)
            if not copy.exists():
                with self._changing():
                    if not copy.exists():  # unless another process has copied it meanwhile
                        self._make_room(original.stat().st_size, limit_bytes)
                        self._copy(original, copy)
            os.utime(copy.parent)
        return copy

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        fcntl.lockf(self._locks, fcntl.LOCK_EX, 1, 0)
        try:
            yield
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, 0)

    def _copy(self, original: Path, copy: Path) -> None:
        partial = self._folder / "partial"  # one name, so what a killed process left is overwritten
        try:
            shutil.copyfile(original, partial)
            if _entry_name(original) != copy.parent.name:
                raise OSError("it changed while it was copied")
            copy.parent.mkdir(exist_ok=True)
            partial.rename(copy)
        finally:
            partial.unlink(missing_ok=True)

    def _make_room(self, size: int, limit_bytes: float) -> None:
        """Evict copies that no process uses, those that were asked for longest ago first."""
        if size > limit_bytes:
            raise OSError("it is larger than the cache")
        entries = [entry for entry in self._folder.iterdir() if _ENTRY_NAME.fullmatch(entry.name)]
        sizes = {entry: sum(file.stat().st_size for file in entry.iterdir()) for entry in entries}
        excess = sum(sizes.values()) + size - limit_bytes
        for entry in sorted(entries, key=os.path.getmtime):
            if excess > 0 and entry.name not in self._in_use and self._evict(entry):
                excess -= sizes[entry]
        if excess > 0:
            raise OSError("the cache is full of files that are in use")

    def _evict(self, entry: Path) -> bool:
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _lock_offset(entry.name))
        except (BlockingIOError, PermissionError):
            return False
        try:
            shutil.rmtree(entry)
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, _lock_offset(entry.name))
        return True


@functools.cache
def _open_cache(folder: str, process_id: int) -> _Cache:
    """One per process, since a forked child inherits no locks."""
    return _Cache(Path(folder))


def _entry_name(original: Path) -> str:
    status = original.stat()
    identity = f"{original.resolve()}\0{status.st_size}\0{status.st_mtime_ns}"
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:15]


def _lock_offset(entry_name: str) -> int:
    return 1 + int(entry_name, 16)


def _size_limit() -> float:
    gigabytes = os.environ.get("MEROPE_FILE_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(gigabytes) * 1e9
    except ValueError:
        raise MeropeError(f"MEROPE_FILE_CACHE_GB must be a number of gigabytes, not {gigabytes!r}.") from None


def _ask_site_command(command: str, original: str) -> str:
    arguments = [*shlex.split(command), os.path.abspath(original)]
    output = subprocess.check_output(arguments, stdin=subprocess.DEVNULL, text=True, timeout=COMMAND_SECONDS)
    copy = output.strip().rpartition("\n")[2]
    if not os.path.isfile(copy) or os.path.getsize(copy) != os.path.getsize(original):
        raise OSError(f"{command} printed {copy!r}, which is no copy of it")
    return copy
