"""What a graph needs, as plain data: that of another config comes from another process."""

import dataclasses
import shlex
from typing import Any

from sisyphus.engines.base import EngineBase
from sisyphus.graph import graph
from sisyphus.job import Job
from sisyphus.loader import config_manager
from sisyphus.retention.names import names_in_job
from sisyphus.survey import Survey
from sisyphus.targets import Callback


@dataclasses.dataclass
class Reader:
    """A job or a target."""

    #: A job's id, or a target's name.
    name: str
    is_job: bool
    #: A target, or a job that has yet to run for one.
    is_open: bool
    #: Absolute names of its paths.
    inputs: list[str]
    #: The names of files that it holds as text.
    names: list[str] = dataclasses.field(default_factory=list)
    #: What its `needed_parts()` says of the folders among its inputs. Only whoever thins a folder understands that.
    parts: dict[str, Any] = dataclasses.field(default_factory=dict)
    keep_value: int | None = None


@dataclasses.dataclass
class Needs:
    #: As on a command line.
    configs: str
    readers: list[Reader]
    #: Callbacks and async configs that wait for a job. Until they have run, the graph may lack jobs that are needed.
    undecided: list[str]

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Needs":
        return cls(record["configs"], [Reader(**reader) for reader in record["readers"]], record["undecided"])

    def job_ids(self) -> set[str]:
        return {reader.name for reader in self.readers if reader.is_job}


def needs_of_graph(engine: EngineBase) -> Needs:
    """Of the graph that is loaded. Calls the callbacks that a manager would call at its start: they may add targets."""
    survey = graph.take_survey(engine)
    while callbacks := [target for target in survey.take_ready_targets() if isinstance(target, Callback)]:
        for callback in callbacks:
            callback.complete()
        survey.refresh()
    targets = [Reader(each.name, False, True, [path.get_path() for path in each.required]) for each in graph.targets]
    undecided = [target.name for target in survey.open_targets if isinstance(target, Callback)]
    return Needs(shlex.join(config_manager.loaded), [_reader(job, survey) for job in graph.jobs()] + targets, undecided)


def _reader(job: Job, survey: Survey) -> Reader:
    is_open = job in survey.statuses and not job._sis_finished()
    parts = job.needed_parts() if is_open else {}
    return Reader(
        name=job.job_id(),
        is_job=True,
        is_open=is_open,
        inputs=[path.get_path() for path in job._sis_inputs],
        names=sorted(names_in_job(job)),
        parts={path.get_path(): part for path, part in parts.items()},
        keep_value=job._sis_keep_value,
    )
