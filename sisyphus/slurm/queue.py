"""This setup's jobs in Slurm's queue, from one query for all of them."""

import functools
import logging
import os
import time
from collections.abc import Collection

from sisyphus import global_settings as gs
from sisyphus.slurm.commands import CommandFailed, QueueRow, SlurmCommands
from sisyphus.store.state import State

log = logging.getLogger(__name__)

#: A job's name and array index.
Key = tuple[str, int]

_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
#: Reasons for which a job would be pending for ever.
_HOPELESS = (
    "AssocMaxWallDurationPerJobLimit",
    "BadConstraints",
    "DependencyNeverSatisfied",
    "InvalidAccount",
    "InvalidQOS",
    "PartitionTimeLimit",
    "QOSMaxWallDurationPerJobLimit",
    "launch failed requeued held",
)


class Queue:
    """When a query fails, the previous answer stands: not knowing must never look like an empty queue."""

    def __init__(self, commands: SlurmCommands, ignored_ids: Collection[str]) -> None:
        #: When the last successful query began, on the monotonic clock.
        self.as_of: float | None = None
        #: For each key the job that is in the queue, or else the one that ended last.
        self.rows: dict[Key, QueueRow] = {}
        self._commands = commands
        self._ignored_ids = ignored_ids
        self._ended_at: dict[Key, float] = {}
        self._due = 0.0
        self._last_failure = ""

    def refresh_if_due(self) -> bool:
        began, cpu_before = time.monotonic(), time.thread_time()
        if began < self._due:
            return False
        try:
            self._take(self._commands.squeue())
            self.as_of, self._last_failure = began, ""
        except CommandFailed as failure:
            if str(failure) != self._last_failure:
                log.warning(f"Warning: Slurm's queue cannot be read, and will be asked again: {failure}")
            self._last_failure = str(failure)
        cost = time.thread_time() - cpu_before
        self._due = time.monotonic() + max(gs.WAIT_PERIOD_BETWEEN_CHECKS, 0.5, 200 * cost)
        return True

    def note_submitted(self, key: Key, job_id: str) -> None:
        name, index = key
        self.rows[key] = QueueRow(f"{job_id}_{index}", str(index), "PENDING", "", name, gs.BASE_DIR)
        self._ended_at.pop(key, None)

    def holds(self, key: Key) -> bool:
        return key in self.rows and self.rows[key].state not in _ENDED

    def state(self, key: Key) -> State:
        if not self.holds(key):
            # What the job wrote last may not have reached this machine yet.
            settling = key in self._ended_at and time.monotonic() - self._ended_at[key] < gs.WAIT_PERIOD_JOB_FS_SYNC
            return State.RUNNING if settling else State.UNKNOWN
        if self.rows[key].state != "PENDING":
            return State.RUNNING
        return State.QUEUE_ERROR if self.rows[key].reason.startswith(_HOPELESS) else State.QUEUE

    def _take(self, rows: list[QueueRow]) -> None:
        ours = [row for row in rows if _is_ours(row.folder) and not self._is_ignored(row)]
        ours.sort(key=lambda row: (row.state not in _ENDED, row.age_order))
        before, self.rows = self.rows, {(row.name, int(row.element)): row for row in ours}
        ended = [key for key in before.keys() | self.rows.keys() | self._ended_at.keys() if not self.holds(key)]
        self._ended_at = {key: self._ended_at.get(key, time.monotonic()) for key in ended}

    def _is_ignored(self, row: QueueRow) -> bool:
        return row.job_id in self._ignored_ids or row.job_id.replace("_", ".") in self._ignored_ids


@functools.cache
def _is_ours(setup_folder: str) -> bool:
    """Another setup may have jobs of the same names. They are the same jobs only if it shares our work folder."""
    theirs, ours = (os.path.realpath(os.path.join(folder, gs.WORK_DIR)) for folder in (setup_folder, gs.BASE_DIR))
    is_other_setup = os.path.realpath(setup_folder) != os.path.realpath(gs.BASE_DIR)
    # An absolute WORK_DIR says nothing about where another setup has its own.
    return theirs == ours and not (is_other_setup and os.path.isabs(gs.WORK_DIR))
