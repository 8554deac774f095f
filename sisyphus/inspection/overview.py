"""Where everything stands. Finding that out writes nothing, and works beside a running manager."""

import dataclasses
import re
from typing import Any

from sisyphus.engines.base import EngineBase
from sisyphus.graph import graph
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.manager import messages
from sisyphus.manager.drift import Drift, find_drift
from sisyphus.status import JobStatus
from sisyphus.store.locks import manager_lock
from sisyphus.store.state import FAILED, State


@dataclasses.dataclass
class JobRow:
    id: str
    state: State
    aliases: list[str]
    #: Relative to the setup folder. It need not exist.
    folder: str
    #: The jobs that it reads from.
    inputs: list[str]
    #: The first unfinished task, and the state of each of its indices.
    task: str | None
    workers: dict[int, State]
    #: What a running job says about itself.
    progress: str
    #: What has gone wrong, with the end of the log.
    failure: str

    def last_error(self) -> str:
        """The one line of `failure` that says most."""
        lines = re.sub(r"\x1b\[[\d;]*m", "", self.failure).splitlines()
        exceptions = [line for line in lines if re.search(r"^\s*[\w.]*(Error|Exception)\b| (ERROR|error): ", line)]
        line = (exceptions or lines or [""])[-1]
        announced = lines[lines.index(line) + 1 :][:1] if line.endswith(":") else []  # the first of a list
        return " ".join(part.strip() for part in [line, *announced])


@dataclasses.dataclass
class Overview:
    #: Each after its inputs. Unfinished jobs that only finished ones read are left out, since they will not run.
    jobs: list[JobRow]
    counts: dict[State, int]
    #: By name, whether all that the target needs is there.
    targets: dict[str, bool]
    #: Files that no job makes, and that do not exist.
    missing_inputs: list[str]
    #: What is wrong with finished work, each with its remedy.
    damage: list[str]
    drift: list[Drift]
    #: The `host`, `pid`, `user` and `command` of the manager that is running.
    manager: dict[str, Any] | None


def take_overview(engine: EngineBase | None = None) -> Overview:
    """Of the graph that has been loaded."""
    survey = graph.take_survey(engine)
    statuses = graph.job_statuses(survey)
    states = [status.state for status in statuses.values()]
    unfinished_targets = {target.name for target in survey.open_targets}
    return Overview(
        jobs=[job_row(job, status) for job, status in statuses.items()],
        counts={state: states.count(state) for state in State if state in states},
        targets={target.name: target.name not in unfinished_targets for target in graph.targets},
        missing_inputs=[path.get_path() for path in sorted(survey.missing_inputs)],
        damage=messages.damage(survey, statuses),
        drift=find_drift(statuses),
        manager=manager_lock().holder() if manager_lock().is_held() else None,
    )


def job_row(job: Job, status: JobStatus) -> JobRow:
    return JobRow(
        id=job.job_id(),
        state=status.state,
        aliases=sorted(job._sis_aliases),
        folder=job._sis_path(),
        inputs=[creator.job_id() for creator in creators(job._sis_inputs)],
        task=status.task.name() if status.task else None,
        workers={worker.number: state for worker, state in status.workers.items()},
        progress=messages.progress(job) if status.busy else "",
        failure=messages.failure(job, status) if status.state in FAILED else "",
    )
