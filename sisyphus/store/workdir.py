"""A job's folder: what lies in it, and how each entry is read and written.

T is a task's name and N a worker's index, from 1.

    output/, work/, input/             results; the tasks' current directory; links to the jobs that it reads
    info, job.save                     the arguments as text; the job as a gzipped pickle, for workers
    log.T.N, log.T.N.error.01          all that the task printed; the same for earlier tries
    finished.T.N, error.T.N, finished  markers
    refused.T.N                        why the scheduler has refused the latest submission
    submit_log.T, usage.T.N            each submission; time and memory used
    engine/                            the scheduler's output, and which setup submitted the job
    finished.tar.gz                    after cleanup: the logs, markers, records of submissions and job.save

RWTH's Sisyphus ignores these:

    lock.T.N                           locked while the worker lives
    outdated.T.N                       marks a worker that refused edited code
    inputs.json, remade.json           digests of the input files
    sources.json, sources.T.N          digests of the user's code
"""

import contextlib
import gzip
import json
import numbers
import os
import pickle
import shutil
import tarfile
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.files import point_link, remove, touch, write_atomically
from sisyphus.job_path import parse_literal

if TYPE_CHECKING:
    from sisyphus.job import Job

#: Size, time and digest of the external files that the job read.
EXTERNAL_INPUTS = "inputs.json"
#: The same of files that it read from a job which has run again since.
REMADE_INPUTS = "remade.json"
#: Digests of the user's code that the job ran.
SOURCES = "sources.json"
#: The setup that last submitted the job, and how long its manager had been running by then.
_ORIGIN = "engine/origin.json"
#: Just before this process read any of the user's code.
_STARTED = time.time()
#: Entries that stay beside `finished.tar.gz`.
_KEPT_BY_CLEANUP = {"output", "input", "info", "finished.tar.gz", EXTERNAL_INPUTS, REMADE_INPUTS, SOURCES}


class JobFolder:
    """`work/<job id>/`, by its absolute path. It need not exist."""

    def __init__(self, path: str) -> None:
        self.path = path

    def file(self, name: str) -> str:
        return f"{self.path}/{name}"

    def entries(self) -> set[str]:
        try:
            return set(os.listdir(self.path))
        except FileNotFoundError:
            return set()

    def is_finished(self) -> bool:
        # In this order: cleanup writes the archive before it removes the marker.
        return os.access(self.file("finished"), os.F_OK) or os.access(self.file("finished.tar.gz"), os.F_OK)

    def mark_finished(self) -> None:
        touch(self.file("finished"))

    # Before a task starts

    def set_up(self, job: "Job") -> None:
        """Done before every submission, so that workers get the job as the config has it now, where it is now."""
        saved = pickled(job)
        output_folders = {os.path.dirname(name) for name in job._sis_outputs} | set(job._sis_output_dirs)
        if os.path.islink(self.path) and not os.path.exists(self.path):  # imported, and the original is gone
            self.clear()
        for name in ["work", "engine", "input", "output", *(f"output/{name}" for name in output_folders if name)]:
            os.makedirs(self.file(name), exist_ok=True)
        self.link_inputs(job)
        write_atomically(self.file("info"), info_text(job))
        work = os.path.join(gs.BASE_DIR, gs.WORK_DIR)
        origin = {"version": 1, "setup": gs.BASE_DIR, "work": work, "code_age": time.time() - _STARTED}
        write_atomically(self.file(_ORIGIN), json.dumps(origin))
        write_atomically(self.file("job.save"), gzip.compress(saved, compresslevel=1))

    def link_inputs(self, job: "Job") -> None:
        for creator in {path.creator for path in job._sis_inputs if path.creator}:
            point_link(self.file("input/" + link_name(creator._sis_id())), creator._sis_path(abspath=True))

    def saved_job(self) -> bytes:
        """The pickle of the job as it was last submitted, also from a folder that has been cleaned up."""
        saved = self.read("job.save")
        if saved is None:
            raise SisyphusError(f"{self.path} is not a job's folder: it has no job.save.")
        return gzip.decompress(saved)

    def origin(self) -> dict[str, Any]:
        """Empty if release 0.1.0 or RWTH's Sisyphus has set the folder up."""
        try:
            return json.loads(self.read(_ORIGIN) or b"{}")
        except (ValueError, EOFError, tarfile.TarError):
            return {}

    def code_read_at(self) -> float:
        """When the manager read the code that gave the job its id. By the file system's clock, as edits are."""
        return os.path.getmtime(self.file("job.save")) - self.origin().get("code_age", 0)

    def sources(self) -> dict[str, list[str]]:
        """For each of the user's files, the digests of all versions that have had a part in the results."""
        versions: dict[str, list[str]] = {}
        for entry in [*sorted(self._workers_sources()), SOURCES]:  # in this order: cleanup merges before it removes
            for name, digests in read_sources(self.file(entry)).items():
                versions[name] = list(dict.fromkeys([*versions.get(name, ()), *digests]))
        return versions

    def replace_sources(self, versions: dict[str, list[str]]) -> None:
        """One record in place of those of the workers."""
        write_sources(self.file(SOURCES), versions)
        for entry in self._workers_sources():
            remove(self.file(entry))

    def _workers_sources(self) -> list[str]:
        return [name for name in self.entries() if name.startswith("sources.") and name != SOURCES]

    def read(self, name: str) -> bytes | None:
        """The content of an entry, wherever cleanup has left it."""
        with contextlib.suppress(FileNotFoundError), open(self.file(name), "rb") as file:
            return file.read()
        with contextlib.suppress(FileNotFoundError), tarfile.open(self.file("finished.tar.gz")) as archive:
            for member in archive:
                if os.path.normpath(member.name) == name and (packed := archive.extractfile(member)):
                    return packed.read()
        return None

    def record_submission(self, task_name: str, indices: list[int], details: dict[str, Any]) -> None:
        """Retries are counted from these lines, so each must parse, whatever objects the requirements hold."""
        details = json.loads(json.dumps(details | {"uid": os.getuid()}, default=_as_plain))
        with open(self.file(f"submit_log.{task_name}"), "a", encoding="utf-8") as file:
            file.write(f"{(indices, details)!r}\n")

    def retract_submission(self, task_name: str, indices: Iterable[int]) -> None:
        """Strike out the latest submission of each of these workers, which never ran and so is no retry."""
        left = set(indices)
        # In place, since on NFS a worker that is reading the file would lose one that is replaced.
        with contextlib.suppress(FileNotFoundError), open(self.file(f"submit_log.{task_name}"), "r+b") as file:
            lines = file.readlines()
            later: list[bytes] = []
            while lines and left:
                line = lines.pop()
                record = parse_record(line.decode(errors="replace"))
                if isinstance(record, tuple):
                    others = [index for index in record[0] if index not in left]
                    left.difference_update(record[0])
                    line = f"{(others, record[1])!r}\n".encode() if others else b""
                later.append(line)
            file.seek(sum(map(len, lines)))
            file.write(b"".join(reversed(later)))
            file.truncate()

    # Afterwards

    def clear(self) -> str:
        """Rename the folder, so that the job runs again and nothing is lost. Returns the new path."""
        number = 1
        while os.path.lexists(cleared := f"{self.path}.cleared.{number:04}"):
            number += 1
        os.rename(self.path, cleared)
        return cleared

    def clean_up(self) -> None:
        """Delete a finished job's `work/`, and pack its logs and markers into one file."""
        if not gs.JOB_CLEANUP_KEEP_WORK:
            shutil.rmtree(self.file("work"), ignore_errors=True)
        if self._workers_sources():
            self.replace_sources(self.sources())
        names = sorted(name for name in self.entries() - _KEPT_BY_CLEANUP if not name.startswith("."))
        if not os.path.exists(self.file("finished.tar.gz")):
            partial = self.file(".finished.tar.gz.tmp")
            try:
                with tarfile.open(partial, "w:gz", compresslevel=6, format=tarfile.GNU_FORMAT) as archive:
                    for name in names:
                        archive.add(self.file(name), name)
                os.replace(partial, self.file("finished.tar.gz"))
            finally:
                remove(partial)
        for path in map(self.file, names):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path, ignore_errors=True)
            else:
                remove(path)


class WorkerId(NamedTuple):
    """One index of one task of one job, with the files that record its attempts."""

    job_path: str
    task_name: str
    number: int

    @property
    def folder(self) -> JobFolder:
        return JobFolder(self.job_path)

    def entry(self, kind: str) -> str:
        """`kind` is log, finished, error, refused, outdated, usage, sources or lock."""
        return f"{kind}.{self.task_name}.{self.number}"

    def file(self, kind: str) -> str:
        return f"{self.job_path}/{self.entry(kind)}"

    def has(self, kind: str) -> bool:
        return os.path.exists(self.file(kind))

    def engine_log(self) -> str:
        """Takes what is printed before the worker opens its log, and the scheduler's remarks."""
        return f"{self.job_path}/engine/{self.task_name}.{self.number}"

    def submissions(self) -> list[dict[str, Any]]:
        """Requirements and engine details of each submission, oldest first. Lines cut off by a crash are skipped."""
        records = map(parse_record, _read_text(f"{self.job_path}/submit_log.{self.task_name}").splitlines())
        return [record[1] for record in records if isinstance(record, tuple) and self.number in record[0]]

    def usage(self) -> dict[str, Any]:
        """What the latest attempt used; empty if unknown."""
        usage = parse_record(_read_text(self.file("usage")))
        return usage if isinstance(usage, dict) else {}

    def last_granted(self) -> dict[str, Any]:
        """The requirements of the latest attempt that ran. A later submission may have been cancelled in the queue."""
        return (self.submissions() or [{}])[-1] | self.usage().get("requested_resources", {})

    def refusal(self) -> str:
        """What the scheduler said against the latest submission; empty if it took it."""
        return _read_text(self.file("refused")).strip()

    def spent_tries(self) -> int:
        return sum(name.startswith(self.entry("log") + ".error.") for name in self.folder.entries())

    def retire_log(self) -> None:
        """Put a failed attempt's log aside, which makes the task runnable again."""
        if self.has("log"):
            os.rename(self.file("log"), f"{self.file('log')}.error.{self.spent_tries() + 1:02}")
        remove(self.file("error"))
        remove(self.file("outdated"))

    def mark_error(self) -> None:
        """The marker is a hard link to the log where possible, which needs no space on a full disk."""
        try:
            os.link(self.file("log"), self.file("error"))
        except OSError:
            touch(self.file("error"))


def link_name(job_id: str) -> str:
    """What a job is called in the `input/` of those that read from it."""
    return job_id.replace("/", "_")


def read_sources(file: str) -> dict[str, list[str]]:
    """The digests of each file that a record names, oldest first; empty if there is no record."""
    try:
        record = json.loads(_read_text(file))
        return {name: [*record.get("earlier", {}).get(name, ()), last] for name, last in record["sources"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def write_sources(file: str, versions: dict[str, list[str]]) -> None:
    if versions:
        latest = {name: digests[-1] for name, digests in versions.items()}
        earlier = {name: digests[:-1] for name, digests in versions.items() if len(digests) > 1}
        write_atomically(file, json.dumps({"version": 1, "sources": latest, "earlier": earlier}, indent=1))


def pickled(job: "Job") -> bytes:
    try:
        return pickle.dumps(job)
    except RecursionError:
        remedy = "It holds a long chain of other jobs. Store their output paths instead of the jobs."
        raise SisyphusError(f"{job} cannot be saved for its workers. {remedy}") from None
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        remedy = "Define its class and functions at the top level of a module, and open files only in tasks."
        raise SisyphusError(f"{job} cannot be saved for its workers: {error}. {remedy}") from error


def info_text(job: "Job") -> str:
    sections = [
        [f"TAG: {tag}\n" for tag in job._sis_tags],
        [f"INPUT: {path.get_path()}\n" for path in job._sis_inputs],
        [f"PARAMETER: {name}: {_shown(value)}\n" for name, value in job._sis_kwargs.items()],
        [f"ALIAS: {alias}\n" for alias in job._sis_aliases],
    ]
    return "".join(line for section in sections for line in sorted(section))


def _shown(value: Any) -> str:
    """`str` runs the user's code, and evaluates delayed values. That must not keep a job from starting."""
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _as_plain(value: Any) -> Any:
    return int(value) if isinstance(value, numbers.Integral) else _shown(value)


def _read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def parse_record(text: str) -> Any:
    """A usage record or a line of a submit log; None for one that a crash has cut off."""
    try:
        return parse_literal(text)
    except (ValueError, SyntaxError):
        return None
