"""The loop that starts what can start, and records what has ended, until nothing more can happen."""

import concurrent.futures
import errno
import logging
import select
import time
from collections.abc import Callable
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.errors import describe
from sisyphus.graph import graph, with_ancestors
from sisyphus.job import Job
from sisyphus.job_path import creators
from sisyphus.manager import messages
from sisyphus.manager.display import progress_display
from sisyphus.manager.drift import find_drift
from sisyphus.manager.links import AliasLinker, heal_input_links
from sisyphus.manager.repair import leave_unfinished_import, retry_outdated
from sisyphus.manager.submitter import Submitter
from sisyphus.registry import newly_aliased
from sisyphus.status import JobStatus
from sisyphus.store.locks import Lock
from sisyphus.store.ownership import other_owner
from sisyphus.store.state import BUSY, FAILED, STARTABLE, State
from sisyphus.survey import Survey
from sisyphus.targets import OutputLink, Target
from sisyphus.worker.processes import kill_leftovers_of

log = logging.getLogger(__name__)

#: Polling backs off until it takes at most this share of the time.
_IDLE_SHARE = 0.005
_DEAD = (State.INTERRUPTED_RESUMABLE, State.INTERRUPTED_NOT_RESUMABLE, State.RETRY_ERROR)


class Manager:
    """The caller holds the setup's lock. Creating a manager brings markers and links up to date, but starts nothing.

    Args:
        confirm: Asked before each submission. A job that it refuses is left alone.
        when_idle: Called before each wait for news.
    """

    def __init__(
        self,
        engine: EngineBase,
        confirm: Callable[[Job], bool] | None = None,
        when_idle: Callable[[], None] = lambda: None,
    ) -> None:
        self.engine = engine
        self.survey = Survey(graph.targets, engine)
        self._confirm = confirm
        self._when_idle = when_idle
        self._submitter = Submitter(engine)
        self._aliases = AliasLinker()
        self._cleaner = concurrent.futures.ThreadPoolExecutor(1)  # deleting a large work folder takes long
        self._startable: dict[Job, None] = {}
        self._refreshes: dict[Target, float] = {}  # when each open report is due
        self._broken_targets: list[str] = []
        self._started = False
        self._next_sweep = 0.0
        self._jobs: list[Job] = []  # the whole graph, finished or not
        self._job_ids: set[str] = set()
        self._targets_seen = 0
        self._take_in_targets()
        for job in self._jobs:  # an earlier survey may have seen a job finish, but has not written its marker
            if job._sis_known_finished:
                job._sis_known_finished = False
        heal_input_links(self._jobs)
        self.survey.refresh()
        retry_outdated(self.survey)
        self._settle()
        self._refresh_reports()

    def has_work(self) -> bool:
        return bool(self._startable) or any(status.busy for status in self.survey.active.values())

    def run(self) -> None:
        """Returns when nothing is running and nothing can start."""
        self._started = True
        with progress_display(self.survey) as show_progress:
            while True:
                self._submit()
                self.survey.refresh(self.engine.poll())
                self._settle()
                show_progress()
                if self._startable:
                    continue
                if self.has_work() or self._expects_files():
                    self._wait()
                elif not self._last_look():
                    break
        self._refreshes.clear()
        self._refresh_reports()

    def close(self) -> None:
        self.engine.stop_engine()
        self._cleaner.shutdown()

    def failures(self) -> dict[Job, JobStatus]:
        return {job: status for job, status in self.survey.active.items() if self._has_failed(status)}

    def damage(self) -> list[str]:
        """What is wrong with work that counts as finished."""
        return messages.damage(self.survey, self._jobs) + self._broken_targets

    def drift(self) -> list[str]:
        """Edits to the code of finished jobs."""
        return [messages.drift(edit) for edit in find_drift(self._jobs)]

    def final_messages(self) -> list[str]:
        """What the jobs behind the finished outputs have to show, each once."""
        ready = [
            each for each in graph.targets if isinstance(each, OutputLink) and each not in self.survey.open_targets
        ]
        texts = []
        for job in dict.fromkeys(target.path.creator for target in ready if target.path.creator):
            try:
                if text := job.final_message():
                    texts.append(messages.without_controls(text))
            except Exception as error:
                log.warning(f"Warning: the final message of {job.job_id()} failed: {describe(error, gs.BASE_DIR)}")
        return texts

    def _has_failed(self, status: JobStatus) -> bool:
        """A continuable task always ends without a marker. That is no failure if it gave the targets what they need."""
        served = status.task and status.task.continuable and status.state in _DEAD and not self.survey.open_targets
        return status.state in FAILED and not served

    # Acting on the survey

    def _settle(self) -> None:
        """Act on all changes, and on the jobs and targets that callbacks add in turn."""
        while True:
            changes = self.survey.take_changes()
            reconsidered = {job for job in changes if self._reconsider(job)}
            for job, before in changes.items():
                if job not in reconsidered:
                    self._on_change(job, before, self.survey.statuses[job])
            ready = self.survey.take_ready_targets()
            for target in ready:
                self._on_target(target, target.complete)
            if not (ready or reconsidered):
                return
            self._take_in_targets()
            self.survey.refresh()

    def _reconsider(self, job: Job) -> bool:
        """Whether workers that the scheduler would not run get another chance, so that the job's state is outdated."""
        if not self._submitter.reconsider(self.survey.statuses[job]):
            return False
        self.survey.resubmitted(job)
        return True

    def _on_change(self, job: Job, before: JobStatus, status: JobStatus) -> None:
        self._startable.pop(job, None)
        if status.state is State.FINISHED:
            self._on_finished(job)
            return
        for worker in status.workers_in(*_DEAD):
            if before.workers.get(worker) not in _DEAD:
                kill_leftovers_of(Lock(worker.file("lock")))
        for worker in status.workers_in(State.RUNNING):
            if self.engine.worker_state(worker) is State.UNKNOWN:
                self.engine.adopt(worker)
        if status.state in STARTABLE:
            self._startable[job] = None
        if before.state is State.WAITING and type(job).update is not Job.update:
            self._take_in_jobs(creators(job._sis_inputs))
        if self._started and (status.state, status.task) != (before.state, before.task):
            self._announce(job, status)
        if status.state in BUSY and status.message and status.message != before.message:
            log.warning(f"Note: {messages.label(job)} is held up. {status.message}")

    def _announce(self, job: Job, status: JobStatus) -> None:
        if self._has_failed(status):
            log.error(messages.failure(job, status))
            self._call_hook(gs.on_job_failure, job)
        elif status.task and status.state is not State.RUNNABLE:
            log.info(f"{status.state}: {messages.label(job)}, task {status.task.name()}")

    def _on_finished(self, job: Job) -> None:
        folder = job._sis_folder()
        if not folder.entries():  # a job without tasks
            job._sis_setup_directory()
        if not folder.is_finished():
            folder.mark_finished()
        log.info(f"finished: {messages.label(job)}")
        self._call_hook(gs.on_job_finished, job)
        if gs.JOB_AUTO_CLEANUP:
            self._cleaner.submit(_clean_up, job)

    def _on_target(self, target: Target, action: Callable[[], None]) -> None:
        """One broken report or callback must not stop the other work."""
        try:
            action()
        except FileExistsError as error:
            self._broken_targets.append(f"{error.filename2 or error.filename} is in the way of {target.name}. Move it.")
        except Exception as error:
            self._broken_targets.append(f"The target {target.name} failed: {describe(error, gs.BASE_DIR)}")
            if self._started:
                log.error(self._broken_targets[-1])

    def _call_hook(self, hook: Callable[[Job], Any], job: Job) -> None:
        try:
            hook(job)
        except Exception as error:
            log.warning(f"Warning: a hook in settings.py failed: {describe(error, gs.BASE_DIR)}")

    def _take_in_targets(self) -> None:
        added, self._targets_seen = graph.targets[self._targets_seen :], len(graph.targets)
        self._take_in_jobs([job for target in added for job in creators(target.required)])

    def _take_in_jobs(self, jobs: list[Job]) -> None:
        renamed = [job for job in dict.fromkeys(newly_aliased) if job.job_id() in self._job_ids]
        newly_aliased.clear()
        added = list(with_ancestors(jobs, self._job_ids))
        self._jobs += added
        self._aliases.link(renamed + added)

    def _submit(self) -> None:
        jobs, self._startable = self._startable, {}
        for job in jobs:
            if self._confirm and not self._confirm(job):
                job.hold()
            else:
                self._submit_job(job)
            self.survey.resubmitted(job)

    def _submit_job(self, job: Job) -> None:
        try:
            if not leave_unfinished_import(job):
                self._submitter.submit(job, self.survey.statuses[job])
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.survey.fail(job, error)

    # Waiting

    def _wait(self) -> None:
        self._when_idle()
        select.select(self.engine.descriptors(), [], [], min(1.0, max(0.05, gs.WAIT_PERIOD_BETWEEN_CHECKS)))
        if time.monotonic() >= self._next_sweep:
            began = time.thread_time()
            self.survey.sweep()
            self.survey.refresh()
            self._refresh_reports()
            cost = time.thread_time() - began
            self._next_sweep = time.monotonic() + max(gs.WAIT_PERIOD_BETWEEN_CHECKS, cost / _IDLE_SHARE)

    def _expects_files(self) -> bool:
        """Whether a missing output may yet turn up on a shared file system."""
        horizon = time.monotonic() - gs.WAIT_PERIOD_JOB_FS_SYNC
        return any(missed_at > horizon for _, missed_at in self.survey.missing_outputs.values())

    def _last_look(self) -> bool:
        """Whether anything has become possible without notice, such as an input that has arrived."""
        self.survey.sweep()
        self.survey.refresh()
        self._settle()
        return self.has_work()

    def _refresh_reports(self) -> None:
        now = time.monotonic()
        for target in self.survey.open_targets:
            if target.refresh_period is not None and self._refreshes.get(target, 0) <= now:
                self._refreshes[target] = now + target.refresh_period
                try:
                    target.refresh()
                except Exception as error:  # a template need not cope with values that are not there yet
                    log.debug(f"{target.name} cannot be written yet: {error!r}")

    def farewell(self) -> list[str]:
        """What goes on without the manager, and how to stop it."""
        lines = []
        for job, status in self.survey.active.items():
            if command := self.engine.stop_command(status.workers):
                lines.append(f"  {messages.label(job)}: stop it with `{command}`")
        if not lines:
            return ["The manager has stopped. Nothing keeps running."]
        return ["The manager has stopped. These keep running, and the next manager takes them over:", *lines]


def _clean_up(job: Job) -> None:
    try:
        if not other_owner(job.job_id()):
            job._sis_folder().clean_up()
    except OSError as error:
        log.warning(f"Warning: {job.job_id()} could not be cleaned up: {error}")
