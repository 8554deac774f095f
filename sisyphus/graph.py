"""The targets of this process, and the jobs behind them. Walks are iterative: a chain may be any length."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sisyphus.engine import configured_engine
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.private_api import lacks, module_lacks
from sisyphus.status import JobStatus
from sisyphus.store.state import State
from sisyphus.survey import Survey
from sisyphus.targets import OutputLink, Target

__all__ = ["graph"]

#: The name by which RWTH's recipes tell registered outputs from other targets.
OutputPath = OutputLink


def with_ancestors(jobs: Iterable[Job], seen: set[str] | None = None) -> Iterator[Job]:
    """The jobs and all that they depend on, each after its inputs. Ids in `seen` are skipped, and new ones added."""
    seen = set() if seen is None else seen
    stack = [(job, False) for job in reversed(list(jobs))]
    while stack:
        job, inputs_done = stack.pop()
        if inputs_done:
            yield job
        elif job._sis_job_id not in seen:
            seen.add(job._sis_job_id)
            stack.append((job, True))
            stack += [(creator, False) for creator in creators(job._sis_inputs)]


def _names(job: Job) -> list[str]:
    return [job._sis_path(), job.get_vis_name() or "", *job._sis_alias_links()]


@lacks("_targets for_all_nodes jobs_sorted targets_dict")
class Graph:
    """The registered targets and the jobs behind them, known as `tk.sis_graph`."""

    def __init__(self) -> None:
        #: In order of registration. It grows while the manager runs callbacks and async configs.
        self.targets: list[Target] = []

    def add_target(self, target: Target) -> None:
        self.targets.append(target)

    def jobs(self, update_graph: bool = True) -> list[Job]:
        """Every job that a target depends on, finished or not, each after its inputs.

        `update_graph` is accepted for RWTH's recipes. With either value, no job's `update` is called.
        """
        return list(with_ancestors(job for target in self.targets for job in creators(target.required)))

    def find(self, pattern: str, mode: str = "all") -> list[Any]:
        """The jobs and paths with this text in their names. `mode` is "all", "job" or "path"."""
        if mode not in ("all", "job", "path"):
            raise SisyphusError(f"There is no mode {mode!r}. Choose all, job or path.")
        jobs = self.jobs()
        found: list[Any] = []
        if mode != "path":
            found += [job for job in jobs if any(pattern in name for name in _names(job))]
        if mode != "job":
            paths = {path for job in jobs for path in (*job._sis_inputs, *job._sis_outputs.values())}
            paths.update(path for target in self.targets for path in target.required)
            found += sorted(path for path in paths if pattern in path.get_path())
        return found

    def take_survey(self, engine: EngineBase | None = None) -> Survey:
        """Where all that the targets need stands now. By default, the engine of settings.py is asked."""
        survey = Survey(self.targets, engine or configured_engine())
        survey.refresh()
        return survey

    def job_statuses(self, survey: Survey) -> dict[Job, JobStatus]:
        """Those of the survey, and the finished jobs behind them, each after its inputs."""
        finished = JobStatus(State.FINISHED)
        jobs = [job for job in self.jobs() if job in survey.statuses or job._sis_finished()]
        return {job: survey.statuses.get(job, finished) for job in jobs}

    def get_jobs_by_status(
        self, nodes: Iterable[Job] | None = None, engine: EngineBase | None = None, skip_finished: bool = False
    ) -> dict[str, set[Any]]:
        """Jobs by their state, and files without a creator under "input_path" or "input_missing"."""
        survey = self.take_survey(engine)
        statuses = survey.statuses if skip_finished else self.job_statuses(survey)
        jobs = list(statuses) if nodes is None else [job for job in with_ancestors(nodes) if job in statuses]
        found: dict[str, set[Any]] = {}
        for job in jobs:
            found.setdefault(statuses[job].state.value, set()).add(job)
        for path in {path for job in jobs for path in job._sis_inputs if path.creator is None}:
            found.setdefault("input_path" if path.available() else "input_missing", set()).add(path.get_path())
        return found

    def with_descendants(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs and all in this graph that depend on them."""
        found = dict.fromkeys(jobs)
        for job in self.jobs():
            if any(path.creator in found for path in job._sis_inputs):
                found[job] = None
        return list(found)


graph = Graph()


if not TYPE_CHECKING:
    __getattr__ = module_lacks(__name__, "SISGraph")
