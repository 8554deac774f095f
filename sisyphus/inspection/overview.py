"""Where everything stands. Finding that out writes nothing, and works beside a running manager."""

import dataclasses
import itertools
from collections.abc import Collection
from typing import Any

from sisyphus.engines.base import EngineBase
from sisyphus.graph import graph
from sisyphus.inspection.rows import JobRow, job_rows
from sisyphus.inspection.strays import stray_rows
from sisyphus.manager import messages
from sisyphus.manager.drift import Drift, find_drift
from sisyphus.manager.submitter import check_submittable
from sisyphus.store.locks import manager_lock
from sisyphus.store.state import STARTABLE, State
from sisyphus.survey import Survey

#: Of the jobs that can start, so many are tried: saving each of thousands would take longer than all the rest.
_MOST_TRIED = 200


@dataclasses.dataclass
class Overview:
    #: Each after its inputs. Unfinished jobs that only finished ones read are left out, since they will not run.
    jobs: list[JobRow]
    #: Jobs that are queued or running although no target needs them, as after an edit. They are not in `counts`.
    strays: list[JobRow]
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


def take_overview(engine: EngineBase | None = None, followed: Collection[str] = ()) -> Overview:
    """Of the graph that has been loaded. `followed` are strays to be listed even if they have ended."""
    survey = graph.take_survey(engine)
    _fail_unsubmittable(survey)
    statuses = graph.job_statuses(survey)
    states = [status.state for status in statuses.values()]
    unfinished_targets = {target.name for target in survey.open_targets}
    return Overview(
        jobs=job_rows(statuses),
        strays=stray_rows({job.job_id() for job in statuses}, survey.engine, followed),
        counts={state: states.count(state) for state in State if state in states},
        targets={target.name: target.name not in unfinished_targets for target in graph.targets},
        missing_inputs=[path.get_path() for path in sorted(survey.missing_inputs)],
        damage=messages.damage(survey, statuses),
        drift=find_drift(statuses),
        manager=manager_lock().holder() if manager_lock().is_held() else None,
    )


def _fail_unsubmittable(survey: Survey) -> None:
    """A manager gives up on these without a trace in their folders."""
    startable = ((job, status.task) for job, status in survey.active.items() if status.state in STARTABLE)
    for job, task in list(itertools.islice(startable, _MOST_TRIED)):
        assert task is not None
        try:
            check_submittable(task, survey.engine)
        except Exception as error:
            survey.fail(job, error)
