"""The contract of a task."""

import hashlib
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from runtime.config.loading import load_config
from runtime.specs import Config, Ref
from runtime.specs._base import walk
from runtime.specs._render import render_config
from runtime.specs.configs.function import OUTPUT_PREFIX, FunctionConfig
from runtime.tasks import run_task
from runtime.testing.rules import require

_NO_DATA = ("import_paths", "log", "provenance")


def check_task(task: Ref | Config, *, varying: Collection[str] = ()) -> None:
    """Run a task twice from a config file, as a job and its resumption would. Raise AssertionError unless it

    - writes each of its outputs, which are the paths under keys that begin with "out_" or "output_",
    - leaves its other files as they are, and
    - gives the same bytes the second time, when it finds its own outputs. `varying` names keys that need not.

    A function is given as `Ref("module:function", version=1, text=path, out_count=other_path)`, with `pathlib.Path`s.
    """
    if isinstance(task, Ref):
        task = FunctionConfig(function_target=task.target, function_arguments=task.options, device="cpu")
    files = {key: _paths(value) for key, value in task.as_keys().items() if key not in _NO_DATA}
    outputs = {key: paths for key, paths in files.items() if paths and key.startswith((OUTPUT_PREFIX, "output_"))}
    inputs = {key: paths for key, paths in files.items() if key not in outputs}
    written = [path for paths in outputs.values() for path in paths]
    require(bool(outputs), 'The task has no output. Give it a pathlib.Path under a key that begins with "out_".')
    for path in written:
        require(not _digests([path]), f"{path} exists, and would be overwritten. Name outputs in a new folder.")
    before = {key: _digests(paths, ignored=written) for key, paths in inputs.items()}

    _run_from_file(task)
    for key, paths in outputs.items():
        for path in paths:
            require(bool(_digests([path])), f"The task did not write {key} ({path})")
    first = {key: _digests(paths) for key, paths in outputs.items() if key not in varying}

    try:
        _run_from_file(task)
    except Exception as error:
        raise AssertionError(f"The task fails on its own outputs, as after an interruption: {error}") from error
    for key, digests in first.items():
        require(_digests(outputs[key]) == digests, f"A second run gave another {key}. Seed it, and do not append.")
    for key, digests in before.items():
        require(_digests(inputs[key], ignored=written) == digests, f"The task changed its input {key}")


def _run_from_file(config: Config) -> None:
    with tempfile.TemporaryDirectory(prefix="merope-") as folder:
        file = Path(folder, "config.py")
        file.write_text(render_config(config), encoding="utf-8")
        run_task(load_config([file]))


def _paths(value: object) -> list[Path]:
    return [part for part in walk(value) if isinstance(part, Path)]


def _digests(paths: Iterable[Path], ignored: Collection[Path] = ()) -> dict[Path, str]:
    """Of each file that is one of `paths` or lies in one."""
    digests = {}
    for file in (file for path in paths for file in (path, *path.rglob("*"))):
        if file.is_file() and not any(file.is_relative_to(path) for path in ignored):
            with open(file, "rb") as stream:
                digests[file] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digests
