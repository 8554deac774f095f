"""What recipes and configs use, known to them as `tk`."""

import contextlib
import gzip
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sisyphus import global_settings as gs
from sisyphus import graph as graph  # RWTH's recipes say `tk.graph.graph`
from sisyphus import job_path
from sisyphus.block import Block
from sisyphus.delayed_ops import Delayed, DelayedBase
from sisyphus.engine import cached_engine as cached_engine
from sisyphus.errors import SisyphusError
from sisyphus.files import write_atomically
from sisyphus.graph import graph as sis_graph
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath, Path, Variable, setup_path
from sisyphus.loader import config_manager
from sisyphus.targets import Callback, OutputLink, Report
from sisyphus.tools import extract_paths, sh

__all__ = [
    "AbstractPath",
    "Delayed",
    "Job",
    "Object",
    "Path",
    "Variable",
    "async_gather",
    "async_run",
    "block",
    "config_manager",
    "dump",
    "extract_paths",
    "input_path",
    "is_path",
    "load_file",
    "mktemp",
    "register_callback",
    "register_output",
    "register_report",
    "running_in_manager",
    "running_in_worker",
    "setup_path",
    "sh",
    "sis_graph",
    "uncached_path",
    "zipped",
]

block = sub_block = Block


class Object:
    """An empty object to put attributes on. Its name is hashed."""


def register_output(name: str, value: AbstractPath, export_graph: bool = False) -> None:
    """Have `value` computed, and link it as `output/<name>`."""
    if not isinstance(value, AbstractPath):
        remedy = "Use register_report for it." if isinstance(value, DelayedBase) else "Pass one of a job's outputs."
        raise SisyphusError(f"The output {name!r} must be a tk.Path or tk.Variable, not {value!r}. {remedy}")
    if export_graph:
        raise SisyphusError("register_output(export_graph=True) is not supported. Leave the option out.")
    sis_graph.add_target(OutputLink(name, value))


def register_report(
    name: str, values: Any, template: Any = None, required: Any = None, update_frequency: float = 300
) -> Report:
    """Have `values` computed, and write them to `output/<name>`, every `update_frequency` seconds and at the end.

    Args:
        values: Any structure that holds variables, or a function that returns the text.
        template: A format string for the entries of `values`, or a function from `values` to the text.
        required: What to compute, if not all of `values`.
    """
    report = Report(name, values, template, required, update_frequency)
    sis_graph.add_target(report)
    return report


def register_callback(f: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """Have the paths among the arguments computed, then call `f` in the manager. It may add jobs and outputs."""
    sis_graph.add_target(Callback(f, args, kwargs))


async def async_run(obj: Any) -> Any:
    """In an async config: have the paths inside `obj` computed, and go on once they are available."""
    if config_manager.always_wait or not all(path.available() and path.is_set() for path in extract_paths(obj)):
        prefix = gs.ALIAS_AND_OUTPUT_SUBDIR
        await config_manager.until_available(obj)
        gs.ALIAS_AND_OUTPUT_SUBDIR = prefix  # other configs have run meanwhile
    return obj


async def async_gather(*awaitables: Any) -> list[Any]:
    """In an async config: await several branches at once, and return their results."""
    import asyncio

    return await asyncio.gather(*awaitables)


def is_path(path: Any) -> bool:
    """Whether it is a Path or Variable."""
    return isinstance(path, AbstractPath)


def input_path(path: "AbstractPath | str") -> AbstractPath:
    """A Path for a file name; a Path or Variable as it is."""
    return path if isinstance(path, AbstractPath) else Path(path)


def uncached_path(path: Any) -> str:
    """The real location of a path, which may also be given as a string."""
    return path.get_path() if isinstance(path, AbstractPath) else str(path)


def zipped(filename: "Path | str") -> bool:
    """Whether the file is gzipped."""
    return Path(uncached_path(filename)).is_zipped()


def running_in_worker() -> bool:
    """Whether this process runs a task."""
    return job_path.role is job_path.Role.WORKER


def running_in_manager() -> bool:
    """Whether this process is `sis manager`."""
    return job_path.role is job_path.Role.MANAGER


@contextlib.contextmanager
def mktemp() -> Iterator[str]:
    """An unused name for a file or folder, which is deleted afterwards."""
    parent, prefix = os.path.split(gs.TMP_PREFIX)
    folder = tempfile.mkdtemp(prefix=prefix, dir=parent)
    try:
        yield os.path.join(folder, "temporary")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def dump(obj: Any, filename: str) -> None:
    """Save a value as a gzipped pickle, for `load_file`."""
    os.makedirs(os.path.dirname(os.path.abspath(filename)), exist_ok=True)
    write_atomically(os.fspath(filename), gzip.compress(pickle.dumps(obj)))


def load_file(path: str) -> Any:
    """Read a pickle, gzipped or not."""
    with (gzip.open if zipped(os.path.abspath(path)) else open)(path, "rb") as file:
        return pickle.load(file)


if not TYPE_CHECKING:  # which would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        """The console's helpers are imported on first use, so that managers and workers do not pay for them."""
        if not name.startswith("_"):
            from sisyphus.interactive import helpers

            if name in helpers.__all__:
                return getattr(helpers, name)
        raise AttributeError(f"module 'sisyphus.toolkit' has no attribute {name!r}")
