"""The processes that belong to this worker's task: its descendants, and those that a server has started for it."""

import contextlib
from collections.abc import Iterator

import psutil

#: In a worker that the local engine has forked: a private folder for the sockets of servers that tasks share.
#: It is removed when the manager ends.
launcher_folder: str | None = None

_adopted: list[psutil.Process] = []


def descendants() -> list[psutil.Process]:
    found = psutil.Process().children(recursive=True)
    for process in list(_adopted):
        with contextlib.suppress(psutil.Error):
            found += [process, *process.children(recursive=True)]
    return found


@contextlib.contextmanager
def adopting(pid: int) -> Iterator[None]:
    """Meanwhile, the process gets the task's signals and counts towards its usage. It is killed if it outlasts that."""
    try:
        process = psutil.Process(pid)
    except psutil.NoSuchProcess:
        yield
        return
    _adopted.append(process)
    try:
        yield
    finally:
        _adopted.remove(process)
        with contextlib.suppress(psutil.Error):
            process.kill()
