"""What the flags of `sis manager` do to job folders before it starts. Folders are renamed, never deleted."""

import logging
import os
from collections.abc import Collection, Iterable

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.files import remove
from sisyphus.graph import graph, with_ancestors
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.manager.messages import label, label_of
from sisyphus.retention.references import References
from sisyphus.retention.rule import Rule, put_aside
from sisyphus.store.folders import folder_of
from sisyphus.store.locks import Lock
from sisyphus.store.ownership import other_owner
from sisyphus.store.state import FAILED, State
from sisyphus.store.workdir import EXTERNAL_INPUTS
from sisyphus.survey import Survey
from sisyphus.targets import Callback
from sisyphus.worker.external_inputs import accept_changes, changed_inputs, record_before_remaking
from sisyphus.worker.processes import kill_leftovers_of

log = logging.getLogger(__name__)


def clear_failed(engine: EngineBase, states: Collection[State]) -> None:
    """Have the jobs in these states start afresh, and those that have read what they released early."""
    failed = {job: status for job, status in graph.take_survey(engine).active.items() if status.state in states}
    for job in [job for job, status in failed.items() if status.busy]:
        log.warning(f"Warning: {label(job)} is not cleared, because some of its workers are still running.")
    if idle := [job for job, status in failed.items() if not status.busy]:
        _clear(_clearable(idle, Rule(engine)))


def _clearable(jobs: list[Job], rule: Rule) -> set[str]:
    """Asking about each of a thousand jobs would take long, so they are only divided where the rule refuses."""
    try:
        rule.check_removal(job_ids := rule.with_dependents(jobs))
        return job_ids
    except SisyphusError as refusal:
        if len(jobs) == 1:
            log.warning(f"Warning: {label(jobs[0])} is not cleared. {refusal}")
            return set()
    return _clearable(jobs[::2], rule) | _clearable(jobs[1::2], rule)


def retry_failed(engine: EngineBase) -> None:
    """Have failed workers run again. Their jobs keep finished tasks, checkpoints and all other files."""
    for job, status in graph.take_survey(engine).active.items():
        failed, folder = status.workers_in(*FAILED - {State.QUEUE_ERROR}), job._sis_folder()
        if failed and not status.busy and leave_unfinished_import(job):
            continue
        if failed and not status.busy and not any(name.startswith("finished.") for name in folder.entries()):
            remove(folder.file(EXTERNAL_INPUTS))  # the fault may have lain in one, and nothing is based on them yet
        for worker in failed:
            worker.retire_log()


def leave_unfinished_import(job: Job) -> bool:
    """Put aside a link to another setup's job that is not finished any more, so that the job runs here instead."""
    if is_import := os.path.islink(job._sis_folder().path) and bool(other_owner(job.job_id())):
        log.info(f"{label(job)} runs here, since the job that it was imported from is no longer finished.")
        put_aside(job.job_id())
    return is_import


def retry_outdated(survey: Survey) -> None:
    """Workers that refused code which was newer than their manager's may run under a new manager."""
    for job, status in survey.active.items():
        if outdated := [worker for worker in status.workers_in(State.ERROR) if worker.has("outdated")]:
            for worker in outdated:
                worker.retire_log()
            survey.look_again([job])
    survey.refresh()


def repair(engine: EngineBase) -> None:
    """Clear all that is based on a changed input, and finished jobs that lack an output that is needed."""
    if readers := _readers_of_changed_inputs(engine):
        rule = Rule(engine)
        rule.check_removal(outdated := rule.with_dependents_in_any_config(readers))
        _clear(outdated)
    _wait_for_listed_files(engine)
    # Running one again may need another's output.
    while incomplete := {job.job_id() for job in creators(graph.take_survey(engine).missing_outputs)}:
        rule = Rule(engine)
        rule.check_removal(incomplete)
        _watch_readers(incomplete, rule.references)
        if not _clear(incomplete):
            return


def accept_inputs(engine: EngineBase) -> None:
    """Declare that the changes to external files do not matter."""
    for job in _readers_of_changed_inputs(engine):
        accept_changes(job)


def extend_graph(engine: EngineBase) -> bool:
    """Let the callbacks whose paths are there add their jobs. Returns whether there were any."""
    ready = graph.take_survey(engine).take_ready_targets()
    callbacks = [target for target in ready if isinstance(target, Callback) and not target.called]
    for callback in callbacks:
        callback.call()
    return bool(callbacks)


def _wait_for_listed_files(engine: EngineBase) -> None:
    """An input may list files of an earlier job whose folder is gone. Have that one run again, and the reader after."""
    jobs = graph.jobs()
    survey = graph.take_survey(engine)
    gone = {job.job_id() for job in jobs if job not in survey.statuses and not job._sis_finished()}
    if not gone:
        return
    references = References(also=gone)
    outputs = {path for job in jobs for path in job._sis_inputs if path.creator and path.creator.job_id() in gone}
    for job, status in survey.statuses.items():
        if status.state is not State.FINISHED and not status.busy:
            listed = references.behind(path.get_path() for path in job._sis_inputs)
            earlier = {each.job_id() for each in with_ancestors([job])} & listed & gone if listed & gone else set()
            if awaited := {path for path in outputs if path.creator and path.creator.job_id() in earlier}:
                job._sis_inputs |= awaited
                for worker in status.workers_in(State.ERROR):
                    worker.retire_log()


def _watch_readers(remade: set[str], references: References) -> None:
    """A lost file is no reason to discard weeks of work. But a result whose input turns out otherwise is reported.

    What the lost file was like, nobody knows. That is said now, and other configs' managers say it in their turn.
    """
    finished = sorted(job_id for job_id in references.readers(remade) - remade if folder_of(job_id).is_finished())
    in_graph = {job.job_id() for job in graph.jobs()}
    for reader in [job_id for job_id in finished if not other_owner(job_id)]:
        places = {place for name in references.names_of(reader) for place in references.places(name)}
        files = {(job_id, inside) for job_id, inside in places if job_id in remade and inside.startswith("output")}
        # From the others it has read files that an input lists.
        files |= {(job_id, "output") for job_id in references.read_by(reader) & remade - dict(files).keys()}
        names = [os.path.join(gs.WORK_DIR, *file) for file in files]
        record_before_remaking(folder_of(reader), names, doubt_lost=reader not in in_graph)
    if finished:
        more = f" and {len(finished) - 1} more jobs" if len(finished) > 1 else ""
        log.warning(
            f"Warning: the results of {label_of(finished[0])}{more} stay, though they come from a job that runs again. "
            "`sis shortcut remove_job_and_descendants --job NAME` has them made anew."
        )


def _readers_of_changed_inputs(engine: EngineBase) -> set[Job]:
    graph.take_survey(engine)  # lets `update()` add its jobs
    return {job for jobs in changed_inputs(graph.jobs()).values() for job in jobs}


def _clear(job_ids: Iterable[str]) -> int:
    """Returns how many had a folder."""
    existing = [job_id for job_id in sorted(job_ids) if os.path.lexists(folder_of(job_id).path)]
    for job_id in existing:
        folder = folder_of(job_id)
        for name in folder.entries():
            if name.startswith("lock."):
                kill_leftovers_of(Lock(folder.file(name)))
        log.info(f"cleared: {label_of(job_id)}; its files are now in {os.path.relpath(put_aside(job_id), gs.BASE_DIR)}")
    return len(existing)
