"""The base class of all jobs."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from sisyphus import global_settings as gs
from sisyphus import tools
from sisyphus.errors import SisyphusError
from sisyphus.identity import JobSingleton
from sisyphus.job_path import AbstractPath, Path, Variable
from sisyphus.private_api import lacks, module_lacks
from sisyphus.registry import newly_aliased, reusable_jobs, worker_wrappers
from sisyphus.store.workdir import JobFolder
from sisyphus.task import Task

if TYPE_CHECKING:
    from typing import Self

__all__ = ["Job"]

#: The name by which RWTH's recipes know it.
created_jobs = reusable_jobs


@lacks("_sis_all_path_available _sis_cleanable _sis_cleanup _sis_hash_static _sis_import_from_dirs _sis_is_finished")
@lacks("_sis_stacktrace _sis_state _sis_update_inputs _sis_update_possible _sis_worker_wrapper")
class Job(metaclass=JobSingleton):
    """A piece of work, identified by its class and the hash of its arguments.

    `__init__` stores the arguments and declares outputs; `tasks` names the methods that workers call. Every path
    among the arguments and attributes is an input. `super().__init__()` need not be called.

    The hash covers no source text. If the class has a method `source_files()`, edits to the files that it returns
    are reported as drift, like edits to the class. Names that start with `_sis_` belong to the manager.
    """

    __sis_hash_exclude__: ClassVar[dict[str, Any]] = {}
    """Arguments left out of the hash while they have this value, so that adding one keeps existing ids."""
    __sis_hash_overwrite__: ClassVar[list[tuple[str, Any, Any]]] = []
    """Triples of an argument, a value, and the value to hash in its place."""
    __sis_version__: ClassVar[Any] = None
    """Change it to give every job of the class a new id."""

    # Most jobs never change these. Shared, immutable defaults keep a graph of 100,000 jobs small.
    _sis_job_id = ""
    _sis_aliases: frozenset[str] = frozenset()
    _sis_alias_prefixes: tuple[str, ...] = ()
    _sis_tags: frozenset[str] = frozenset()
    _sis_output_dirs: tuple[str, ...] = ()
    _sis_files_of_held_jobs: frozenset[AbstractPath] = frozenset()
    _sis_environment: Mapping[str, str] = {}
    _sis_task_rqmt: Mapping[str, dict[str, Any]] = {}
    _sis_task_rqmt_updates: Mapping[str, dict[str, Any]] = {}
    _sis_keep_value: int | None = None
    _sis_vis_name: str | None = None
    _sis_hold_job = False
    _sis_known_finished = False

    # No `__init__` here: the ids of jobs that lack one hash the `args` and `kwargs` of `object.__init__`.

    # What subclasses override

    @classmethod
    def hash(cls, parsed_args: dict[str, Any]) -> str:
        """The part of the id after the class name. Override it to leave out arguments that do not affect results."""
        excluded = cls.__sis_hash_exclude__
        hashed = {name: value for name, value in parsed_args.items() if name not in excluded or excluded[name] != value}
        for name, old, new in cls.__sis_hash_overwrite__:
            if name in hashed and hashed[name] == old:
                hashed[name] = new
        return tools.sis_hash(hashed if cls.__sis_version__ is None else (hashed, cls.__sis_version__))

    def tasks(self) -> Iterator[Task]:
        """The job's steps, in order. Called once all inputs are available."""
        yield Task("run")

    def update(self) -> None:
        """Called once all inputs are available; may read them and `add_input` more."""

    def path_available(self, path: AbstractPath) -> bool:
        """Whether other jobs may read this output. Override it to release outputs before the job ends."""
        return self._sis_finished()

    def completed_fraction(self) -> float | None:
        """Progress from 0 to 1. While it grows, an interrupted task is resumed any number of times."""
        return None

    def info(self) -> str | None:
        """A few words for the manager to show while the job runs."""
        return None

    def final_message(self) -> str | None:
        """Text for the manager to print when it ends, if an output of this job is registered and ready.

        RWTH's Sisyphus ignores it.
        """
        return None

    def needed_parts(self) -> Mapping[AbstractPath, Any]:
        """For inputs that are folders: which part of each the job will read, as JSON data. By default, all of it.

        The other parts, such as checkpoints, may then be removed before this job has run.
        """
        return {}

    # Declaring inputs and outputs

    def output_path(self, filename: str, directory: bool = False, cached: bool = False) -> Path:
        """A file in the job's `output/`, or with `directory` a folder that is created for it."""
        path = Path(filename, self, cached)
        self._sis_outputs[path.path] = path
        if directory:
            self._sis_output_dirs += (path.path,)
        return path

    def output_var(self, filename: str, pickle: bool = False, backup: Any = None) -> Variable:
        """A value that a task will `set`. Until then it reads as `backup`."""
        variable = self._sis_outputs[filename] = Variable(filename, self, pickle, backup)
        return variable

    def add_input(self, path: Any) -> Any:
        """Have the job wait for this path too. Returns the path."""
        if not isinstance(path, AbstractPath):
            raise SisyphusError(f"add_input takes a tk.Path or tk.Variable, not {path!r}.")
        self._sis_inputs.add(path)
        if path in self._sis_files_of_held_jobs:
            self._sis_files_of_held_jobs -= {path}
        return path

    def set_attrs(self, attrs: dict[str, Any]) -> None:
        """`self.set_attrs(locals())` stores all arguments."""
        for name, value in attrs.items():
            if name != "self":
                setattr(self, name, value)

    def set_default(self, name: str, value: Any) -> None:
        """Set an attribute that is absent or None."""
        if getattr(self, name, None) is None:
            setattr(self, name, value)

    # Options that leave the id alone

    def add_alias(self, alias: str) -> "Self":
        """Link the job's folder as `alias/<alias>`."""
        self._sis_aliases |= {alias}
        newly_aliased.append(self)
        return self

    def get_aliases(self) -> set[str] | None:
        """All aliases; None if there are none."""
        return set(self._sis_aliases) or None

    def get_one_alias(self) -> str | None:
        """The first alias in alphabetical order."""
        return min(self._sis_aliases, default=None)

    def set_vis_name(self, vis_name: str) -> "Self":
        """Give the job a name for display, which is shown if it has no alias."""
        self._sis_vis_name = vis_name
        return self

    def get_vis_name(self) -> str | None:
        """The name for display, if one is set."""
        return self._sis_vis_name

    def keep_value(self, value: int | None = None) -> int | None:
        """How much the results are worth keeping, from 0 to 99. Given a value, also sets it.

        `tk.cleaner.cleanup_keep_value` removes the jobs below a threshold.
        """
        if value is not None:
            self.set_keep_value(value)
        return self._sis_keep_value

    def set_keep_value(self, value: int) -> "Self":
        """Set the `keep_value`."""
        if not 0 <= value < 100:
            raise SisyphusError(f"A keep value lies between 0 and 99, not at {value!r}.")
        self._sis_keep_value = value
        return self

    def set_rqmt(self, task_name: str, rqmt: dict[str, Any]) -> "Self":
        """Replace a task's requirements."""
        self._sis_task_rqmt = {**self._sis_task_rqmt, task_name: dict(rqmt)}
        self._sis_task_rqmt_updates = {**self._sis_task_rqmt_updates, task_name: {}}
        return self

    def update_rqmt(self, task_name: str, rqmt: dict[str, Any]) -> "Self":
        """Change some of a task's requirements."""
        merged = self._sis_task_rqmt_updates.get(task_name, {}) | rqmt
        self._sis_task_rqmt_updates = {**self._sis_task_rqmt_updates, task_name: merged}
        return self

    def set_env(self, key: str, value: str, *, verbatim: bool = True) -> None:
        """Set an environment variable for the job's tasks. Unless `verbatim`, the worker expands `$NAME` in it."""
        template = str(value).replace("$", "$$") if verbatim else str(value)
        self._sis_environment = {**self._sis_environment, key: template}

    def hold(self) -> None:
        """Keep the manager from starting this job. A file named `hold` in its folder does the same."""
        self._sis_hold_job = True

    # For use in tasks and reports

    def job_id(self) -> str:
        """Such as `jobs/training/Train.ZYBepbToLdvM`: the job's folder inside the work folder."""
        return self._sis_job_id

    @functools.cached_property  # which, unlike a property, leaves a subclass free to assign `self.tags`
    def tags(self) -> set[str]:
        """Those given as `sis_tags`, or else those of the inputs."""
        return set(self._sis_tags)

    def work_path(self) -> str:
        """The absolute name of the current directory of the job's tasks."""
        return self._sis_path(gs.JOB_WORK_DIR, abspath=True)

    def sh(self, command: str, capture_output: bool = False, **options: Any) -> Any:
        """Run `command` in bash with `-ueo pipefail`, after filling in `{attribute}` from this job."""
        return tools.sh(command, capture_output, sis_replace=vars(self), **options)

    # The manager's side. RWTH's recipes call several of these, so their names are fixed.

    def _sis_init(self, job_id: str, arguments: dict[str, Any], tags: Iterable[str] | None) -> None:
        self._sis_job_id = job_id
        self._sis_kwargs = arguments
        self._sis_inputs: set[AbstractPath] = set()
        self._sis_outputs: dict[str, AbstractPath] = {}
        if tags:
            self._sis_tags = frozenset(tags)

    def _sis_id(self) -> str:
        return self._sis_job_id

    def _sis_hash(self) -> bytes:
        return self._sis_job_id.encode()

    def _sis_stands_for(self) -> Iterable[AbstractPath]:
        """What another job waits for when it is given this whole job."""
        return self._sis_outputs.values() or self._sis_awaited()

    def _sis_awaited(self) -> set[AbstractPath]:
        """The inputs that must exist. Raw data may be removed once the held job that reads it has finished."""
        return self._sis_inputs - self._sis_files_of_held_jobs

    def _sis_wrapper(self) -> Callable[..., list[str]]:
        return worker_wrappers.get(self._sis_job_id, gs.worker_wrapper)

    def _sis_alias_links(self) -> list[str]:
        """Each alias under each prefix, relative to `alias/`."""
        aliases = sorted(self._sis_aliases)
        return [os.path.join(prefix, alias) for alias in aliases for prefix in self._sis_alias_prefixes]

    def _sis_path(self, path_type: str | None = None, task_id: int | None = None, abspath: bool = False) -> str:
        """The job's folder or an entry of it. Relative by default, since i6_core puts the result into hashes."""
        path = f"{gs.WORK_DIR.rstrip('/')}/{self._sis_job_id}"
        if path_type is not None:
            path = f"{path}/{path_type}" if task_id is None else f"{path}/{path_type}.{task_id}"
        return os.path.join(gs.BASE_DIR, path) if abspath else path

    def _sis_folder(self) -> JobFolder:
        return JobFolder(self._sis_path(abspath=True))

    def _sis_finished(self) -> bool:
        """Once true, the disk is not asked again."""
        if not self._sis_known_finished and self._sis_folder().is_finished():
            self._sis_known_finished = True
        return self._sis_known_finished

    def _sis_runnable(self) -> bool:
        """Whether all inputs are available, including those that `update` then adds."""
        while all(path.available() for path in self._sis_awaited()):
            known = self._sis_awaited()
            self.update()
            if self._sis_awaited() == known:
                return True
        return False

    def _sis_tasks(self) -> list[Task]:
        tasks = list(self.tasks())
        first_by_name: dict[str, Task] = {}
        for task in tasks:
            task.set_job(self)
            first = first_by_name.setdefault(task.name(), task)
            if first is not task and first._args != task._args:
                raise SisyphusError(
                    f"{type(self).__name__} has two tasks named {task.name()!r}. They would share their markers, "
                    "so that only one would run. Give each a method of its own, or join their `args`."
                )
        return tasks

    def _sis_setup_directory(self, force: bool = False) -> None:
        """Create the job's folder with all that a worker needs."""
        self._sis_folder().set_up(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sis_known_finished"}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Self":
        return self

    def __lt__(self, other: "Job") -> bool:
        return self._sis_job_id < other._sis_job_id

    def __repr__(self) -> str:
        return f"Job<{self._sis_path()}>"


if not TYPE_CHECKING:
    __getattr__ = module_lacks(__name__, "get_args job_finished")
