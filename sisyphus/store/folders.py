"""The jobs that lie in the work folder, whether or not a config still builds them. They are known by their ids."""

import os
import re
from collections.abc import Iterable, Iterator

from sisyphus import global_settings as gs
from sisyphus.store.workdir import JobFolder, WorkerId, link_name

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
    return bool(re.search(r"\.cleared\.\d+$", job_id))


def is_job_folder(path: str) -> bool:
    return any(os.path.isfile(os.path.join(path, name)) for name in _MARKS_OF_A_JOB)


def stored_jobs(prefix: str = "") -> Iterator[str]:
    """Those whose ids start with `prefix`. A linked job counts; other links may lead into someone else's work."""
    parent, start = os.path.split(prefix)
    try:
        names = sorted(os.listdir(os.path.join(work_folder(), parent)))
    except (FileNotFoundError, NotADirectoryError):
        return
    for job_id in [os.path.join(parent, name) for name in names if name.startswith(start) and name[0] != "."]:
        path = folder_of(job_id).path
        if "." in job_id and (is_job_folder(path) or is_cleared(job_id)):
            yield job_id
        elif not os.path.islink(path):
            yield from stored_jobs(job_id + "/")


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


def links_under(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(os.path.join(gs.BASE_DIR, folder)):
        yield from filter(os.path.islink, (os.path.join(parent, name) for name in sorted(folders + files)))


def with_stored_ancestors(job_ids: Iterable[str], stored: Iterable[str]) -> set[str]:
    """Goes by the names in each job's `input/`, which also cover inputs that `update()` added when the job ran.

    A job whose folder is a link to another's, as after `migrate_graph`, descends from that one.
    """
    by_link_name = {link_name(job_id): job_id for job_id in stored}
    found = set(job_ids)
    pending = list(found)
    for job_id in pending:
        inputs = {by_link_name[name] for name in input_links(job_id) if name in by_link_name}
        if os.path.islink(path := folder_of(job_id).path) and (original := job_containing(destination(path))):
            inputs.add(original)
        pending += inputs - found
        found |= inputs
    return found


def stored_readers(job_ids: Iterable[str]) -> list[str]:
    """All in the work folder that read from these jobs directly, whichever config built them."""
    readers = _readers_by_link_name()
    return sorted({reader for job_id in job_ids for reader in readers.get(link_name(job_id), ())})


def with_stored_descendants(job_ids: Iterable[str]) -> set[str]:
    """The jobs and all in the work folder that have read from them, directly or not."""
    readers = _readers_by_link_name()
    found = set(job_ids)
    pending = list(found)
    for job_id in pending:
        added = set(readers.get(link_name(job_id), ())) - found
        found |= added
        pending += added
    return found


def _readers_by_link_name() -> dict[str, list[str]]:
    readers: dict[str, list[str]] = {}
    for job_id in stored_jobs():
        for name in () if is_cleared(job_id) else input_links(job_id):
            readers.setdefault(name, []).append(job_id)
    return readers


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
