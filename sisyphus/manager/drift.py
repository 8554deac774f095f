"""Notices finished jobs whose code has been edited since they ran: an id covers arguments, not source text.

Two kinds of file are watched. Of those that define a job's class, only the class and what it uses from the same file
count, so that a new job or a comment beside it is no drift. Those that a job names in `source_files()` count whole.
A worker notes their digests in the job's folder, and keeps a copy of each version in `work/.sources/`.
"""

import ast
import contextlib
import dataclasses
import functools
import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.errors import is_users_file
from sisyphus.files import write_atomically
from sisyphus.job import Job
from sisyphus.store.workdir import SOURCES

#: Where a job may note the digests of its `source_files()` itself. That also works under RWTH's Sisyphus.
_PROVENANCE = "output/provenance.json"


@dataclasses.dataclass
class Drift:
    #: Relative to the setup folder.
    file: str
    #: The SHA-256 of the version that the jobs ran.
    digest: str
    jobs: list[str]

    def old_text(self) -> bytes | None:
        return _read(os.path.join(_copies(self.file), self.digest))

    def new_text(self) -> bytes | None:
        return _read(self.file)


def record_sources(job: Job) -> None:
    """Declare that the job's results come from its code as it is now."""
    digests = {}
    for name in [*_class_files(type(job)), *_named_files(job)]:
        if (text := _read(name)) is not None:
            digests[name] = _digest(text)
            _keep_copy(name, text)
    if digests:
        write_atomically(job._sis_folder().file(SOURCES), json.dumps({"version": 1, "sources": digests}, indent=1))


def find_drift(jobs: Iterable[Job]) -> list[Drift]:
    """A job's folder is only read if it names files, or if some job has run with another version of its class."""
    outdated_versions, current_digest = functools.cache(_outdated_versions), functools.cache(_current_digest)
    found: dict[tuple[str, str], list[str]] = {}
    for job in jobs:
        outdated, named = outdated_versions(type(job)), _named_files(job)
        if (outdated or named) and job._sis_finished():
            for name, digest in _recorded(job).items():
                if (name, digest) in outdated or (name in named and digest != current_digest(name)):
                    found.setdefault((name, digest), []).append(job.job_id())
    return [Drift(name, digest, ids) for (name, digest), ids in sorted(found.items())]


# Which files a job runs


def _class_files(cls: type) -> dict[str, list[str]]:
    """The user's files that define the class or its bases, each with the names that they have there."""
    files: dict[str, list[str]] = {}
    for base in cls.__mro__:
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if file and base is not Job and is_users_file(file, gs.BASE_DIR):
            files.setdefault(os.path.relpath(file, gs.BASE_DIR), []).append(base.__qualname__.partition(".")[0])
    return files


def _named_files(job: Job) -> list[str]:
    source_files = getattr(job, "source_files", None)
    files = source_files() if inspect.ismethod(source_files) else ()  # an attribute that holds a path is callable too
    return [os.path.relpath(os.path.join(gs.BASE_DIR, file), gs.BASE_DIR) for file in files]


# Records


def _recorded(job: Job) -> dict[str, str]:
    digests: dict[str, str] = {}
    for record in (_PROVENANCE, SOURCES):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            digests |= json.loads(_read(job._sis_folder().file(record)) or b"")["sources"]
    return digests


def _copies(name: str) -> str:
    """The folder with every version of a file that some job has run."""
    return os.path.join(gs.BASE_DIR, gs.WORK_DIR, ".sources", name.replace("/", "%"))


def _keep_copy(name: str, text: bytes) -> None:
    copy = os.path.join(_copies(name), _digest(text))
    if not os.path.exists(copy):
        os.makedirs(_copies(name), exist_ok=True)
        write_atomically(copy, text)


def _read(name: str) -> bytes | None:
    with contextlib.suppress(OSError), open(os.path.join(gs.BASE_DIR, name), "rb") as file:
        return file.read()
    return None


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _current_digest(name: str) -> str:
    return _digest(_read(name) or b"")


# Which versions of a file hold other code for a class


def _outdated_versions(cls: type) -> set[tuple[str, str]]:
    """Each as (file, digest)."""
    outdated = set()
    for name, classes in _class_files(cls).items():
        versions = set(os.listdir(_copies(name))) if os.path.isdir(_copies(name)) else set()
        for digest in versions - {_current_digest(name)}:
            if _code_of(classes, _read(os.path.join(_copies(name), digest))) != _code_of(classes, _read(name)):
                outdated.add((name, digest))
    return outdated


def _code_of(classes: list[str], text: bytes | None) -> dict[str, list[str]]:
    """The definitions of the classes, and of all that they mention from the same file, directly or not."""
    definitions = _definitions(text or b"")
    code: dict[str, list[str]] = {}
    pending = list(classes)
    for name in pending:
        if name in definitions and name not in code:
            code[name] = [ast.dump(node) for node in definitions[name]]
            pending += [used.id for node in definitions[name] for used in ast.walk(node) if isinstance(used, ast.Name)]
    return code


@functools.lru_cache(maxsize=32)
def _definitions(text: bytes) -> dict[str, list[ast.AST]]:
    """The top-level statements that bind each name. Layout, comments and docstrings are left out."""
    try:
        module = _WithoutDocstrings().visit(ast.parse(text))
    except (SyntaxError, ValueError):
        return {}
    definitions: dict[str, list[ast.AST]] = {}
    for statement in module.body:
        for name in _bound_names(statement):
            definitions.setdefault(name, []).append(statement)
    return definitions


def _bound_names(node: ast.AST) -> list[str]:
    if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
        return [node.name]
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return [node.id]
    return [name for child in ast.iter_child_nodes(node) for name in _bound_names(child)]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
