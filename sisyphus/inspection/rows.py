"""Where one job stands, as plain data."""

import dataclasses

from sisyphus.inspection.headline import headline
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.manager import messages
from sisyphus.registry import created_jobs
from sisyphus.status import JobStatus
from sisyphus.store.state import BUSY, FAILED, State
from sisyphus.survey import says_available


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
    #: What a running job says about itself, or why the scheduler holds it up.
    progress: str = ""
    #: What has gone wrong: with the end of the log, and in one line.
    failure: str = ""
    error: str = ""
    #: A failed job that this one waits for, directly or not.
    blocked_by: str | None = None

    def label(self) -> str:
        if self.id in created_jobs:
            return messages.label(created_jobs[self.id])
        return f"{self.aliases[0]} ({self.id})" if self.aliases else self.id


def job_rows(statuses: dict[Job, JobStatus]) -> list[JobRow]:
    """`statuses` has each job after its inputs."""
    rows = []
    failure_behind: dict[Job | None, str] = {}
    for job, status in statuses.items():
        rows.append(row := _job_row(job, status))
        if status.state in FAILED:
            failure_behind[job] = row.id
        elif status.state is State.WAITING and failure_behind:
            # A failed job may have released an output before it failed.
            stuck = [path for path in job._sis_inputs if path.creator in failure_behind and not says_available(path)]
            if stuck:
                row.blocked_by = failure_behind[job] = min(failure_behind[path.creator] for path in stuck)
    return rows


def _progress(job: Job, status: JobStatus) -> str:
    if status.state in BUSY and status.message:
        return status.message
    return messages.progress(job) if status.busy else ""


def _job_row(job: Job, status: JobStatus) -> JobRow:
    has_failed = status.state in FAILED
    return JobRow(
        id=job.job_id(),
        state=status.state,
        aliases=sorted(job._sis_aliases),
        folder=job._sis_path(),
        inputs=[creator.job_id() for creator in creators(job._sis_inputs)],
        task=status.task.name() if status.task else None,
        workers={worker.number: state for worker, state in status.workers.items()},
        progress=_progress(job, status),
        failure=messages.failure(job, status) if has_failed else "",
        error=headline(status) if has_failed else "",
    )
