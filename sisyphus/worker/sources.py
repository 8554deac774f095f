"""Records of the user's code that a job ran, from which the manager finds drift.

A worker notes the files' digests in the job's folder, and keeps a copy of each version in `work/.sources/`.
"""

import contextlib
import hashlib
import inspect
import os
import sys

from sisyphus import global_settings as gs
from sisyphus.errors import is_users_file
from sisyphus.files import write_atomically
from sisyphus.job import Job
from sisyphus.store.workdir import WorkerId, read_sources, write_sources

#: Where a job may note the digests of its `source_files()` itself. That also works under RWTH's Sisyphus.
_PROVENANCE = "output/provenance.json"


def note_sources(job: Job, worker: WorkerId, goes_on: bool) -> None:
    """Note the code that a worker is about to run. If it `goes_on` from earlier attempts, their code still counts."""
    earlier = read_sources(worker.file("sources")) if goes_on else {}
    now = {name: list(dict.fromkeys([*earlier.get(name, ()), digest])) for name, digest in _digests(job).items()}
    write_sources(worker.file("sources"), earlier | now)


def record_sources(job: Job) -> None:
    """Declare that all of the job's results come from its code as it is now."""
    job._sis_folder().replace_sources({name: [digest] for name, digest in _digests(job).items()})


def _digests(job: Job) -> dict[str, str]:
    digests = {}
    for name in [*class_files(type(job)), *named_files(job)]:
        if (text := read_source(name)) is not None:
            digests[name] = digest_of(text)
            _keep_copy(name, text)
    return digests


def class_files(cls: type) -> dict[str, list[str]]:
    """The user's files that define the class or its bases, each with the names that they have there."""
    files: dict[str, list[str]] = {}
    for base in cls.__mro__:
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if file and base is not Job and is_users_file(file, gs.BASE_DIR):
            files.setdefault(os.path.relpath(file, gs.BASE_DIR), []).append(base.__qualname__.partition(".")[0])
    return files


def named_files(job: Job) -> list[str]:
    source_files = getattr(job, "source_files", None)
    files = source_files() if inspect.ismethod(source_files) else ()  # an attribute that holds a path is callable too
    return [os.path.relpath(os.path.join(gs.BASE_DIR, file), gs.BASE_DIR) for file in files]


def recorded_sources(job: Job) -> list[tuple[str, str]]:
    """Each version of each file that the job has run, as (file, digest)."""
    folder = job._sis_folder()
    versions = read_sources(folder.file(_PROVENANCE)) | folder.sources()
    return [(name, digest) for name, digests in versions.items() for digest in digests]


def copies_folder(name: str) -> str:
    """The folder with every version of a file that some job has run."""
    return os.path.join(gs.BASE_DIR, gs.WORK_DIR, ".sources", name.replace("/", "%"))


def _keep_copy(name: str, text: bytes) -> None:
    copy = os.path.join(copies_folder(name), digest_of(text))
    if not os.path.exists(copy):
        os.makedirs(copies_folder(name), exist_ok=True)
        write_atomically(copy, text)


def read_source(name: str) -> bytes | None:
    with contextlib.suppress(OSError), open(os.path.join(gs.BASE_DIR, name), "rb") as file:
        return file.read()
    return None


def digest_of(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()
