"""How jobs, failures and obstacles are put into words."""

import os
import re
import shlex
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.files import is_disk_full, tail
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath
from sisyphus.loader import config_manager
from sisyphus.manager.drift import Drift
from sisyphus.registry import created_jobs
from sisyphus.status import JobStatus, completed_fraction
from sisyphus.store.state import FAILED, State
from sisyphus.survey import Consumer, Survey
from sisyphus.targets import Target
from sisyphus.worker.external_inputs import changed_inputs, external_files

_CAUSES = {
    State.ERROR: "failed",
    State.INTERRUPTED_NOT_RESUMABLE: "was interrupted and is not resumable",
    State.RETRY_ERROR: "was interrupted again and again without progress",
}


def label(job: Job) -> str:
    name = job.get_one_alias() or job.get_vis_name()
    return f"{name} ({job.job_id()})" if name else job.job_id()


def progress(job: Job) -> str:
    """What a running job says about itself."""
    fraction = completed_fraction(job)
    try:
        info = job.info()
    except Exception:  # it reads files that are being written
        info = None
    return " ".join(filter(None, ["" if fraction is None else f"{fraction:.0%}", info and str(info)]))


def summary(survey: Survey) -> str:
    return ", ".join(f"{survey.counts[state]} {state}" for state in State if survey.counts[state]) or "no jobs"


def _manager_command(flag: str) -> str:
    """The command that starts this manager again, with one more flag."""
    return command_line("manager", "-r", flag)


def failure(job: Job, status: JobStatus) -> str:
    """What happened, with the end of the first failed worker's log."""
    if status.message:
        return f"{label(job)} cannot start: {status.message}"
    first, *others = status.workers_in(*FAILED)
    more = f" (and {len(others)} more of the array)" if others else ""
    path = os.path.relpath(first.file("log"), gs.BASE_DIR)
    lines = [f"    {line}" for line in tail(first.file("log"), gs.PRINT_ERROR_LINES).splitlines()]
    heading = f"{label(job)} {_CAUSES[status.state]} in task {first.task_name}.{first.number}{more}."
    if is_disk_full(first.job_path):  # then the log cannot say so
        heading += " The disk is full."
    text = "\n".join([f"{heading} End of {path}:", *lines]) if lines else heading
    # A worker that the scheduler has killed, for its memory or time, could not say so itself.
    remarks = tail(first.engine_log(), 20).splitlines() if status.state is not State.ERROR else []
    return "\n    ".join([f"{text}\nThe engine says:", *remarks]) if remarks else text


def advice_after_failure(states: set[State]) -> str:
    clear = "-cio" if states == {State.INTERRUPTED_NOT_RESUMABLE} else "-co"
    return (
        f"Once the cause is gone, `{_manager_command('--retry')}` runs the failed tasks again in their folders, "
        f"and `{_manager_command(clear)}` starts those jobs afresh."
    )


def damage(survey: Survey, jobs: Iterable[Job]) -> list[str]:
    """What is wrong with work that counts as finished, each with its remedy."""
    missing = [_missing_output(path, consumer) for path, (consumer, _) in survey.missing_outputs.items()]
    return missing + [_changed_input(name, readers) for name, readers in changed_inputs(jobs).items()]


def _missing_output(path: AbstractPath, consumer: Consumer) -> str:
    assert path.creator is not None
    needer = f"the target {consumer.name}" if isinstance(consumer, Target) else label(consumer)
    return (
        f"{label(path.creator)} has finished, but its output {path.rel_path()} is missing, and {needer} needs it. "
        f"The job never wrote it, or it was deleted. `{_manager_command('--repair')}` runs the job again."
    )


def _changed_input(name: str, jobs: list[Job]) -> str:
    more = f" and {len(jobs) - 1} more jobs" if len(jobs) > 1 else ""
    event = "has changed" if name in external_files(jobs[0]) else "was made anew, and may have changed,"
    return (
        f"{name} {event} since {label(jobs[0])}{more} read it. `{_manager_command('--repair')}` computes again "
        f"all that depends on it; `{_manager_command('--accept_inputs')}` keeps the results."
    )


def drift(edit: Drift) -> str:
    more = f" and {len(edit.jobs) - 1} more jobs" if len(edit.jobs) > 1 else ""
    command = command_line("why", edit.jobs[0].rpartition("/")[2])
    return f"Drift: {edit.file} was edited after {edit.jobs[0]}{more} ran, which reruns nothing. See `{command}`."


def without_controls(text: str) -> str:
    """With the characters that would steer a terminal spelled out. Line breaks and tabs stay."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


def abridged(lines: list[str], limit: int = 20) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"... and {len(lines) - limit} more"]


def command_line(*words: str) -> str:
    """A `sis` command for the configs that are loaded."""
    return shlex.join(["sis", *words, *config_manager.loaded])


def label_of(job_id: str) -> str:
    return label(created_jobs[job_id]) if job_id in created_jobs else job_id
