"""The only way in which the view reads a job's files. It refuses all that does not really lie in the work folder."""

import contextlib
import math
import os
import tarfile
from collections.abc import Iterator
from typing import IO, Any

from sisyphus.errors import SisyphusError
from sisyphus.inspection.logs import Log, job_logs, open_entry
from sisyphus.store.folders import folder_of, work_folder

_ARCHIVE = "finished.tar.gz"


class NotServed(SisyphusError):
    pass


class JobFiles:
    """Names are relative to the job's folder, and may stand for what cleanup has packed."""

    def __init__(self, job_id: str) -> None:
        self.folder = folder_of(job_id)
        self._root = os.path.join(os.path.realpath(work_folder()), "")

    def location(self, name: str) -> str:
        """With all links followed. The file need not exist."""
        if "\0" in name or os.path.isabs(name) or ".." in name.split("/"):
            raise NotServed(f"{name!r} is not a name inside the job's folder.")
        real = os.path.realpath(self.folder.file(name))
        if not real.startswith(self._root):
            raise NotServed(f"{name or 'The folder of this job'} leads out of the work folder, so it is not shown.")
        return real

    def serves(self, name: str) -> bool:
        with contextlib.suppress(NotServed):
            return bool(self.location(name))
        return False

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        location = self.location(name)
        if not os.path.exists(location):
            self.location(_ARCHIVE)
        elif not os.path.isfile(location):  # reading a pipe would never end
            raise NotServed(f"{name} is not a regular file.")
        with open_entry(self.folder, name) as file:
            yield file

    def stamp(self, name: str) -> str:
        """Changes whenever the file may have; empty if there is none. Unlike reading, it is quick for a packed one."""
        for place in (name, _ARCHIVE):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found = os.stat(self.location(place))
                return f"{found.st_ino} {found.st_mtime_ns} {found.st_size}"
        return ""

    def blocks(self, name: str) -> Iterator[bytes]:
        """All of a file. Whatever speaks against it is raised by this call, and not by the first block."""

        def read() -> Iterator[bytes]:
            with self.open(name) as file:
                yield b""
                yield from iter(lambda: file.read(1 << 18), b"")

        blocks = read()
        next(blocks)
        return blocks

    def read_loose(self, name: str, limit: int) -> bytes | None:
        """None unless the file is served, is not packed, and has at most `limit` bytes."""
        with contextlib.suppress(NotServed, OSError):
            if os.path.getsize(self.location(name)) <= limit:
                with self.open(name) as file:
                    return file.read()
        return None

    def records(self, prefixes: tuple[str, ...]) -> dict[str, bytes]:
        """The entries whose names start so, with one pass over the archive."""
        found = {}
        with contextlib.suppress(FileNotFoundError), tarfile.open(self.location(_ARCHIVE)) as archive:
            for member in archive:
                if (name := os.path.normpath(member.name)).startswith(prefixes) and (
                    file := archive.extractfile(member)
                ):
                    found[name] = file.read()
        for name in self.folder.entries():
            if name.startswith(prefixes) and (content := self.read_loose(name, 1 << 24)):
                found[name] = content
        return found

    def logs(self) -> list[Log]:
        self.location(_ARCHIVE)
        return job_logs(self.folder)


def finite(value: Any) -> float | None:
    """A number from a file, as JSON can carry it."""
    return value if type(value) in (int, float) and abs(value) < math.inf else None
