"""What a result depends on that its id leaves out: `provenance.json`."""

import datetime
import hashlib
import importlib.metadata
import os
import platform
import re
import subprocess

from jobs._launcher import import_paths, interpreter
from runtime.specs import Ref, Spec
from runtime.specs._base import walk
from runtime.specs.configs.function import FunctionConfig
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
    """The setup's files that hold the code of each spec, or its class. They are found without importing them."""
    names = {name for value in walk(arguments) if isinstance(value, Spec) for name in _modules_of(value)}
    modules = sorted(name.replace(".", "/") for name in names)
    candidates = [
        os.path.join(folder, module + ending)
        for module in modules
        for folder in import_paths()
        for ending in (".py", "/__init__.py")
    ]
    return [file for file in dict.fromkeys(candidates) if os.path.isfile(file)]


def _modules_of(spec: Spec) -> list[str]:
    """Ours are left out, though a checkout is a setup too: their kinds say when results change."""
    if isinstance(spec, Ref):
        return [spec.module]
    modules = [base.__module__ for base in type(spec).__mro__ if issubclass(base, Spec)]
    code = spec.function_target if isinstance(spec, FunctionConfig) else spec.builds
    return [name for name in (*modules, code.partition(":")[0]) if name and not name.startswith(("runtime.", "jobs."))]


def _digest(file: str) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _library_versions() -> dict[str, str]:
    """From the header's own line, since `importlib.metadata.version` parses each library's whole description."""
    versions = {}
    for name in _LIBRARIES:
        try:
            text = importlib.metadata.distribution(name).read_text("METADATA") or ""
        except importlib.metadata.PackageNotFoundError:
            continue
        found = re.search(r"^Version: *(\S+)", text, re.MULTILINE)
        versions[name] = found[1] if found else importlib.metadata.version(name)
    return versions


def _git_revision() -> str | None:
    try:
        answer = subprocess.run(["git", "rev-parse", "HEAD"], cwd=gs.BASE_DIR, capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() if answer.returncode == 0 else None
