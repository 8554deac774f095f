"""File operations that leave either the old state or the new one, whenever the process dies or the disk fills up."""

import contextlib
import os
import time


def write_atomically(path: str, content: str | bytes, mode: int = 0o666) -> None:
    temporary = _temporary_name(path)
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content if isinstance(content, bytes) else content.encode(errors="backslashreplace"))
        os.replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def point_link(link: str, target: str) -> bool:
    """Make `link` a symbolic link to `target`, and say whether that changed anything. Real files are never replaced."""
    if os.path.islink(link):
        if os.readlink(link) == target:
            return False
        os.symlink(target, _temporary_name(link))
        os.replace(_temporary_name(link), link)
    else:
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(target, link)
    return True


def touch(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def is_disk_full(path: str) -> bool:
    """A few blocks may be free again, from temporary files that could not be completed."""
    try:
        disk = os.statvfs(path)
    except OSError:
        return False
    return disk.f_bavail * disk.f_frsize < 64 * 1024


def wait_for(path: str, patience: float) -> bool:
    """Whether the file exists, or comes to within `patience` seconds."""
    deadline = time.monotonic() + patience
    while not os.path.exists(path):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.2)
    return True


def tail(path: str, lines: int) -> str:
    """The last lines of a text file of any size; empty if it cannot be read."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1000 * lines))
            return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])
    except OSError:
        return ""


def _temporary_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:200]}.{os.getpid()}.tmp")
