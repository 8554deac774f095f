"""This setup's jobs in a scheduler's queue, from one query for all of them."""

import dataclasses
import functools
import logging
import os
import time
from collections.abc import Callable, Collection, Iterable
from typing import Literal

from sisyphus import global_settings as gs
from sisyphus.engines.arrays import Key, key_of_element
from sisyphus.engines.gateway import CommandFailed
from sisyphus.store.state import State

log = logging.getLogger(__name__)

EntryState = Literal["queued", "running", "ended", "blocked", "over_limit"]

_STATES = {
    "queued": State.QUEUE,
    "running": State.RUNNING,
    "blocked": State.QUEUE_ERROR,
    "over_limit": State.QUEUE_ERROR,
}


@dataclasses.dataclass(frozen=True)
class QueueEntry:
    """One element of an array, as the scheduler lists it.

    Args:
        job_id: What the scheduler calls this element, such as "123_4".
        name: The array's name.
        index: The element's index; 1 for a job that is no array.
        state: "blocked" needs a person. So does "over_limit", unless asking for less time or memory is an option.
        remark: Why it is blocked, how it has ended, or what else its owner should know. Empty in the usual course.
        folder: The array's working directory. If the scheduler does not tell, names must differ between setups.
    """

    job_id: str
    name: str
    index: int
    state: EntryState
    remark: str = ""
    folder: str | None = None


class Queue:
    """When a query fails, the previous answer stands: not knowing must never look like an empty queue."""

    def __init__(self, title: str, read: Callable[[], Iterable[QueueEntry]], ignored_ids: Collection[str]) -> None:
        #: When the last successful query began, on the monotonic clock.
        self.as_of: float | None = None
        #: For each key the job that is in the queue, or else the one that ended last.
        self.entries: dict[Key, QueueEntry] = {}
        #: When a job was last seen to have left the queue.
        self.shrunk_at = 0.0
        self._title = title
        self._read = read
        self._ignored_ids = ignored_ids
        self._ended_at: dict[Key, float] = {}
        self._due = 0.0
        self._last_failure = ""

    def refresh_if_due(self) -> bool:
        began, cpu_before = time.monotonic(), time.thread_time()
        if began < self._due:
            return False
        try:
            self._take(self._read())
            self.as_of, self._last_failure = began, ""
        except CommandFailed as failure:
            if str(failure) != self._last_failure:
                log.warning(f"Warning: {self._title}'s queue cannot be read, and will be asked again: {failure}")
            self._last_failure = str(failure)
        cost = time.thread_time() - cpu_before
        self._due = time.monotonic() + max(gs.WAIT_PERIOD_BETWEEN_CHECKS, 0.5, 200 * cost)
        return True

    def was_read_after(self, moment: float) -> bool:
        return self.as_of is not None and self.as_of > moment

    def note_submitted(self, entry: QueueEntry) -> None:
        key = key_of_element(entry.name, entry.index)
        self.entries[key] = entry
        self._ended_at.pop(key, None)

    def holds(self, key: Key) -> bool:
        return key in self.entries and self.entries[key].state != "ended"

    def state(self, key: Key) -> State:
        if self.holds(key):
            return _STATES[self.entries[key].state]
        # What the job wrote last may not have reached this machine yet.
        settling = key in self._ended_at and time.monotonic() - self._ended_at[key] < gs.WAIT_PERIOD_JOB_FS_SYNC
        return State.RUNNING if settling else State.UNKNOWN

    def _take(self, entries: Iterable[QueueEntry]) -> None:
        ours = [entry for entry in entries if _is_ours(entry.folder) and not self._is_ignored(entry)]
        ours.sort(key=lambda entry: entry.state != "ended")
        before, self.entries = self.entries, {key_of_element(entry.name, entry.index): entry for entry in ours}
        ended = [key for key in before.keys() | self.entries.keys() | self._ended_at.keys() if not self.holds(key)]
        now = time.monotonic()
        if any(key not in self._ended_at for key in ended):
            self.shrunk_at = now
        self._ended_at = {key: self._ended_at.get(key, now) for key in ended}

    def _is_ignored(self, entry: QueueEntry) -> bool:
        return entry.job_id in self._ignored_ids or entry.job_id.replace("_", ".") in self._ignored_ids


@functools.cache
def _is_ours(setup_folder: str | None) -> bool:
    """Another setup may have jobs of the same names. They are the same jobs only if it shares our work folder."""
    if setup_folder is None:
        return True
    theirs, ours = (os.path.realpath(os.path.join(folder, gs.WORK_DIR)) for folder in (setup_folder, gs.BASE_DIR))
    is_other_setup = os.path.realpath(setup_folder) != os.path.realpath(gs.BASE_DIR)
    # An absolute WORK_DIR says nothing about where another setup has its own.
    return theirs == ours and not (is_other_setup and os.path.isabs(gs.WORK_DIR))
