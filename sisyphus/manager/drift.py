"""Notices finished jobs whose code has been edited since they ran: an id covers arguments, not source text.

Two kinds of file are watched. Of those that define a job's class, only the class and what it uses from the same file
count, so that a new job or a comment beside it is no drift. Those that a job names in `source_files()` count whole.
"""

import ast
import dataclasses
import functools
import os
from collections.abc import Iterable

from sisyphus.job import Job
from sisyphus.worker.sources import class_files, copies_folder, digest_of, named_files, read_source, recorded_sources


@dataclasses.dataclass
class Drift:
    #: Relative to the setup folder.
    file: str
    #: The SHA-256 of the version that the jobs ran.
    digest: str
    jobs: list[str]

    def old_text(self) -> bytes | None:
        return read_source(os.path.join(copies_folder(self.file), self.digest))

    def new_text(self) -> bytes | None:
        return read_source(self.file)


def find_drift(jobs: Iterable[Job]) -> list[Drift]:
    """A job's folder is only read if it names files, or if some job has run with another version of its class."""
    outdated_versions, current_digest = functools.cache(_outdated_versions), functools.cache(_current_digest)
    found: dict[tuple[str, str], list[str]] = {}
    for job in jobs:
        outdated, named = outdated_versions(type(job)), named_files(job)
        if (outdated or named) and job._sis_finished():
            for name, digest in recorded_sources(job):
                if (name, digest) in outdated or (name in named and digest != current_digest(name)):
                    found.setdefault((name, digest), []).append(job.job_id())
    return [Drift(name, digest, ids) for (name, digest), ids in sorted(found.items())]


def _current_digest(name: str) -> str:
    return digest_of(read_source(name) or b"")


# Which versions of a file hold other code for a class


def _outdated_versions(cls: type) -> set[tuple[str, str]]:
    """Each as (file, digest)."""
    outdated = set()
    for name, classes in class_files(cls).items():
        versions = set(os.listdir(copies_folder(name))) if os.path.isdir(copies_folder(name)) else set()
        for digest in versions - {_current_digest(name)}:
            old_text = read_source(os.path.join(copies_folder(name), digest))
            if _code_of(classes, old_text) != _code_of(classes, read_source(name)):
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
