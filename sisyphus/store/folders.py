"""The jobs that lie in the work folder, whether or not a config still builds them. They are known by their ids."""

import contextlib
import itertools
import os
import re
from collections.abc import Container, Iterator

from sisyphus import global_settings as gs
from sisyphus.store.workdir import JobFolder, WorkerId

_MARKS_OF_A_JOB = ("job.save", "finished.tar.gz", "finished", "info")


def work_folder() -> str:
    return os.path.normpath(os.path.join(gs.BASE_DIR, gs.WORK_DIR))


def folder_of(job_id: str) -> JobFolder:
    return JobFolder(os.path.join(gs.BASE_DIR, gs.WORK_DIR, job_id))


def class_path(job_id: str) -> str:
    """`jobs/training/Train` of `jobs/training/Train.ZYBepbToLdvM`."""
    return job_id.partition(".")[0]


def class_name(job_id: str) -> str:
    return os.path.basename(class_path(job_id))


def short_id(job_id: str) -> str:
    """The id without its module."""
    return f"{class_name(job_id)}.{job_id.partition('.')[2]}"


def is_cleared(job_id: str) -> bool:
    """Whether this is a folder that was put aside, and not a job's real one."""
    return uncleared(job_id) != job_id


def uncleared(job_id: str) -> str:
    """The id of the job that a folder was put aside from."""
    return re.sub(r"\.cleared\.\d+$", "", job_id)


def is_job_folder(path: str) -> bool:
    return any(os.path.isfile(os.path.join(path, name)) for name in _MARKS_OF_A_JOB)


def is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def stored_jobs(prefix: str = "", skipped: Container[str] = ()) -> Iterator[str]:
    """Those whose ids start with `prefix`, also behind links. `ownership` tells which are another setup's.

    The folders of those `skipped` are not even looked at.
    """
    return (name for name, is_job in _walk(prefix, (), skipped) if is_job)


def broken_links() -> Iterator[str]:
    """Links in the place of a module's folder that lead nowhere."""
    return (folder_of(name).path for name, is_job in _walk("", ()) if not is_job)


def _walk(prefix: str, above: tuple[str, ...], skipped: Container[str] = ()) -> Iterator[tuple[str, bool]]:
    """Jobs with True, and broken links with False. `above` has the real folders on the way here."""
    parent, start = os.path.split(prefix)
    real = os.path.realpath(os.path.join(work_folder(), parent))
    if not os.path.isdir(real) or any(is_inside(folder, real) for folder in above):
        return
    for name in sorted(os.listdir(real)):
        if name.startswith(start) and name[0] != "." and name != "lost+found":
            if (job_id := os.path.join(parent, name)) in skipped:
                continue
            path = folder_of(job_id).path
            if "." in job_id and (is_job_folder(path) or is_cleared(job_id)):
                yield job_id, True
            elif "." not in job_id and os.path.islink(path) and not os.path.exists(path):
                yield job_id, False
            elif "." not in job_id or not os.path.islink(path):
                yield from _walk(job_id + "/", (*above, real), skipped)


def job_containing(path: str) -> str | None:
    """The job whose folder holds the file, following links until one leads there."""
    roots = [os.path.join(root, "") for root in (work_folder(), os.path.realpath(work_folder()))]
    for location in _ways_to(os.path.join(gs.BASE_DIR, path)):
        job_id = next((location.removeprefix(root) for root in roots if location.startswith(root)), "")
        parts = job_id.split("/")
        for length in range(1, len(parts) + 1):
            if "." in (candidate := "/".join(parts[:length])) and is_job_folder(folder_of(candidate).path):
                return candidate
    return None


def _ways_to(path: str) -> Iterator[str]:
    """The real path comes late, since that of an imported job lies in another setup."""
    yield (path := os.path.normpath(path))
    if os.path.islink(path):
        yield destination(path)
    yield (path := os.path.realpath(path))
    if not os.path.exists(path):  # a link from before the setup was moved
        for found in re.finditer(f"/{re.escape(os.path.basename(work_folder()))}(?=/)", path):
            yield work_folder() + path[found.end() :]


def destination(link: str) -> str:
    """Where a link points, without following further links."""
    return os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))


def links_under(folder: str, limit: int | None = None) -> Iterator[str]:
    """With `limit`, only so many entries are looked at."""
    entries = itertools.islice(_entries_under(os.path.join(gs.BASE_DIR, folder)), limit)
    return (entry.path for entry in entries if entry.is_symlink())


def _entries_under(folder: str) -> Iterator[os.DirEntry]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _entries_under(entry.path)


def input_links(job_id: str) -> set[str]:
    """The names in a job's `input/`."""
    return JobFolder(folder_of(job_id).file("input")).entries()


def known_workers(folder: JobFolder) -> set[WorkerId]:
    """All that were ever submitted or started."""
    workers = set()
    for name in folder.entries():
        if started := re.fullmatch(r"(?:lock|log)\.(\w+)\.(\d+)", name):
            workers.add(WorkerId(folder.path, started[1], int(started[2])))
        elif submitted := re.fullmatch(r"submit_log\.(\w+)", name):
            lists = b" ".join(re.findall(rb"^\(\[([\d, ]*)\]", folder.read(name) or b"", re.MULTILINE))
            workers |= {WorkerId(folder.path, submitted[1], int(index)) for index in re.findall(rb"\d+", lists)}
    return workers
