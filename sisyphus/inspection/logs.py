"""A job's logs, whether they lie in its folder or have been packed into `finished.tar.gz`."""

import contextlib
import dataclasses
import os
import re
import tarfile
from collections.abc import Iterator
from typing import IO

from sisyphus.store.workdir import JobFolder

_WORKER_LOG = re.compile(r"log\.(?P<task>\w+)\.(?P<index>\d+)(?P<earlier>\.error\.\d+)?")
_ENGINE_LOG = re.compile(r"engine/(?P<task>\w+)\.(?P<index>\d+)")


@dataclasses.dataclass(frozen=True)
class Log:
    #: Inside the job's folder or its archive.
    name: str
    task: str
    index: int
    #: "latest" or "failed" for the last attempt, "earlier" for a try before it, "engine" for the scheduler's remarks.
    kind: str


def job_logs(folder: JobFolder) -> list[Log]:
    """Tasks in the order in which they ran. Empty logs of the engine are left out."""
    loose = _loose_files(folder)  # first: cleanup writes the archive before it removes them
    files = _packed_files(folder) | loose
    logs = []
    for name, (_, size) in files.items():
        if found := _WORKER_LOG.fullmatch(name):
            failed = f"error.{found['task']}.{found['index']}" in files
            kind = "earlier" if found["earlier"] else "failed" if failed else "latest"
            logs.append(Log(name, found["task"], int(found["index"]), kind))
        elif size and (found := _ENGINE_LOG.fullmatch(name)):
            logs.append(Log(name, found["task"], int(found["index"]), "engine"))
    task_times = {log.task: files[log.name][0] for log in sorted(logs, key=lambda log: files[log.name])}
    return sorted(logs, key=lambda log: (task_times[log.task], log.task, log.index, log.kind, log.name))


@contextlib.contextmanager
def open_entry(folder: JobFolder, name: str) -> Iterator[IO[bytes]]:
    """A log or any other file of the job."""
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] | None = stack.enter_context(open(folder.file(name), "rb"))
        except FileNotFoundError:
            if not os.path.exists(folder.file("finished.tar.gz")):
                raise
            archive = stack.enter_context(tarfile.open(folder.file("finished.tar.gz")))
            member = next((member for member in archive if os.path.normpath(member.name) == name), None)
            if member is None or (file := archive.extractfile(member)) is None:
                raise
        assert file is not None
        yield file


def _loose_files(folder: JobFolder) -> dict[str, tuple[float, int]]:
    """The modification time and size of each."""
    files = {}
    for name in [*folder.entries(), *(f"engine/{name}" for name in JobFolder(folder.file("engine")).entries())]:
        with contextlib.suppress(FileNotFoundError):  # the manager may be packing them
            found = os.stat(folder.file(name))
            files[name] = found.st_mtime, found.st_size
    return files


def _packed_files(folder: JobFolder) -> dict[str, tuple[float, int]]:
    with contextlib.suppress(FileNotFoundError), tarfile.open(folder.file("finished.tar.gz")) as archive:
        return {os.path.normpath(member.name): (member.mtime, member.size) for member in archive}
    return {}
