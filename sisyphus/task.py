"""One step of a job, as the engines see it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from sisyphus.errors import SisyphusError
from sisyphus.private_api import lacks
from sisyphus.store.workdir import WorkerId

if TYPE_CHECKING:
    from sisyphus.job import Job

__all__ = ["Task"]


@lacks("get_worker_call reset_cache")
class Task:
    """Calls a method of its job in a worker. The tasks of a job run one after another.

    A task has finished once its method has returned, its threads and exit handlers have ended, and its open files are
    written out. An exception fails it, with a traceback unless the exception has a true attribute `user_error`.
    It counts as interrupted if its worker dies, or if it raises `CalledProcessError` or `SystemExit` for status 75,
    which asks to be resumed, or for SIGKILL (status 137), which is taken for lack of memory.

    Args:
        start: The method's name, which also names the task's log and markers.
        resume: Any method name allows the task to be submitted again after an interruption. As in RWTH's Sisyphus,
            it is `start` that is called again.
        rqmt: `cpu` and `gpu` (counts), `mem` (GiB, or "512M") and `time` (hours, or "0:30:00").
            `engine` chooses among those of an `EngineSelector`. `SlurmEngine` takes further ones.
        args: One call for each element, in parallel. Lists and tuples are unpacked.
        mini_task: Run on the engine named "short", which with the setting `SLURM` is the manager's machine.
        update_rqmt: Replaces the setting `update_engine_rqmt` for this task.
        parallel: Spread `args` over at most this many workers.
        tries: Attempts before an error stays.
        continuable: Write no finished marker, so that the job's own code decides when it is done.
    """

    job: "Job"

    def __init__(
        self,
        start: str,
        resume: str | None = None,
        rqmt: dict[str, Any] | None = None,
        args: Iterable[Any] | None = None,
        mini_task: bool = False,
        update_rqmt: Callable[..., dict[str, Any]] | None = None,
        parallel: int = 0,
        tries: int = 1,
        continuable: bool = False,
    ) -> None:
        self._start = start
        self._resume = resume
        self._rqmt = rqmt or {}
        self._args = [()] if args is None else list(args)
        self._update_rqmt = update_rqmt
        self._parallel = parallel
        self.mini_task = mini_task
        self.tries = tries
        self.continuable = continuable

    def set_job(self, job: "Job") -> None:
        for method in filter(None, (self._start, self._resume)):
            if not callable(getattr(job, method, None)):
                raise SisyphusError(f"{type(job).__name__} has a task {method!r}, but no method of that name.")
        self.job = job

    @property
    def _job(self) -> "Job":
        """The name by which settings files from RWTH's Sisyphus know it."""
        return self.job

    def name(self) -> str:
        """The name of the method that the task calls."""
        return self._start

    def resumeable(self) -> bool:
        return self._resume is not None

    def rqmt(self) -> dict[str, Any]:
        """What the recipe asks for, before the engine's defaults and any escalation."""
        rqmt = dict(self._rqmt)
        if hasattr(self, "job"):  # a task straight from `job.tasks()` has none yet
            rqmt = dict(self.job._sis_task_rqmt.get(self._start, rqmt))
            rqmt.update(self.job._sis_task_rqmt_updates.get(self._start, {}))
        if self.mini_task:
            rqmt["engine"] = "short"
        return rqmt

    def task_ids(self) -> list[int]:
        """The indices of the task's workers, from 1."""
        return list(range(1, self._worker_count() + 1))

    def workers(self) -> list[WorkerId]:
        job_path = self.job._sis_path(abspath=True)
        return [WorkerId(job_path, self._start, index) for index in self.task_ids()]

    def error(self, task_id: int | None = None) -> bool:
        """Whether that worker has failed; by default, whether any has."""
        return any(worker.has("error") for worker in self._chosen(task_id))

    def finished(self, task_id: int | None = None) -> bool:
        """Whether that worker has finished; by default, whether all have."""
        return self.job._sis_finished() or all(worker.has("finished") for worker in self._chosen(task_id))

    def get_process_logging_path(self, task_id: int) -> str:
        """The file with that worker's host and usage, as a Python literal."""
        return self.job._sis_path(f"usage.{self._start}", task_id, abspath=True)

    def _chosen(self, task_id: int | None) -> list[WorkerId]:
        return [worker for worker in self.workers() if task_id in (None, worker.number)]

    def calls(self, index: int) -> list[tuple[Any, ...]]:
        """The arguments of each call that worker `index` makes: a contiguous share, larger for earlier workers."""
        size, surplus = divmod(len(self._args), self._worker_count())
        first = (index - 1) * size + min(index - 1, surplus)
        share = self._args[first : first + size + (index <= surplus)]
        return [tuple(item) if isinstance(item, (list, tuple)) else (item,) for item in share]

    def _worker_count(self) -> int:
        return min(self._parallel or len(self._args), len(self._args))

    def __repr__(self) -> str:
        return f"<Task {self._start!r} of {getattr(self, 'job', None)}>"
