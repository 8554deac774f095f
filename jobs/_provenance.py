"""What a result depends on that its id leaves out: `provenance.json`."""

import datetime
import hashlib
import importlib.metadata
import os
import platform
import subprocess

from jobs._launcher import import_paths, interpreter
from runtime.specs import Ref
from runtime.specs._base import walk
from sisyphus import gs

FORMAT_VERSION = 1
_LIBRARIES = ("merope", "torch", "numpy", "numba", "triton", "sentencepiece", "transformers")


def describe_run(sources: list[str]) -> dict[str, object]:
    return {
        "version": FORMAT_VERSION,
        "started": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "host": platform.node(),
        "interpreter": interpreter(),
        "versions": {"python": platform.python_version(), **_library_versions()},
        "git_revision": _git_revision(),
        "sources": {os.path.relpath(file, gs.BASE_DIR): _digest(file) for file in sources},
    }


def referenced_sources(arguments: object) -> list[str]:
    """The setup's files that hold the code of each `Ref`. They are found without importing them."""
    modules = sorted({value.module.replace(".", "/") for value in walk(arguments) if isinstance(value, Ref)})
    candidates = [
        os.path.join(folder, module + ending)
        for module in modules
        for folder in import_paths()
        for ending in (".py", "/__init__.py")
    ]
    return [file for file in candidates if os.path.isfile(file)]


def _digest(file: str) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return versions


def _git_revision() -> str | None:
    try:
        answer = subprocess.run(["git", "rev-parse", "HEAD"], cwd=gs.BASE_DIR, capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() if answer.returncode == 0 else None
