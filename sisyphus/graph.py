"""The targets of this process, and the jobs behind them. Walks are iterative: a chain may be any length."""

from collections.abc import Iterable, Iterator
from typing import Any

from sisyphus.job import Job
from sisyphus.job_path import AbstractPath
from sisyphus.targets import Target

__all__ = ["graph"]


def creators(paths: Iterable[AbstractPath]) -> list[Job]:
    """The jobs that write these paths, each once, in a fixed order."""
    return sorted({path.creator for path in paths if path.creator})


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


class Graph:
    def __init__(self) -> None:
        #: In order of registration. It grows while the manager runs callbacks and async configs.
        self.targets: list[Target] = []

    def add_target(self, target: Target) -> None:
        self.targets.append(target)

    def jobs(self) -> list[Job]:
        """Every job that a target depends on, finished or not, each after its inputs."""
        return list(with_ancestors(job for target in self.targets for job in creators(target.required)))

    def find(self, pattern: str, mode: str = "all") -> list[Any]:
        """The jobs and paths with this text in their names. `mode` is "all", "job" or "path"."""
        from sisyphus.interactive import helpers

        return helpers.find(pattern, mode)

    def get_jobs_by_status(
        self, nodes: Iterable[Job] | None = None, engine: Any = None, skip_finished: bool = False
    ) -> dict[str, set[Any]]:
        """Jobs by their state, and files without a creator under "input_path" or "input_missing"."""
        from sisyphus.interactive import helpers

        return helpers.jobs_by_status(nodes, engine, skip_finished)

    def with_descendants(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs and all in this graph that depend on them."""
        found = dict.fromkeys(jobs)
        for job in self.jobs():
            if any(path.creator in found for path in job._sis_inputs):
                found[job] = None
        return list(found)


graph = Graph()
