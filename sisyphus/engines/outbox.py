"""Submits each worker exactly once, whatever the scheduler's commands do, and as fast as its limits allow.

Jobs are recognised by name and folder, never by an id that a crash could lose. Around each submission, a file in the
job's `engine/` marks it as in doubt. A manager that finds the mark sends nothing of that task for `timeout` seconds,
by when the queue has shown whether the job exists. Only the monotonic clock is read: another machine dates the files.
"""

import collections
import dataclasses
import itertools
import logging
import os
import time
from typing import Protocol

from sisyphus import global_settings as gs
from sisyphus.engines.arrays import Key, offset_of
from sisyphus.engines.base import Submission
from sisyphus.engines.gateway import CommandFailed, NoAnswer, QueueFull
from sisyphus.engines.queue import Queue
from sisyphus.errors import describe_briefly
from sisyphus.files import remove, touch, write_atomically
from sisyphus.store.workdir import WorkerId

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 10_000  # their indices have to fit on a command line
_LONGEST_PAUSE = 120  # seconds between tries while the queue is full of other people's jobs


class Scheduler(Protocol):
    """What an outbox needs of its engine."""

    name: str
    timeout: float

    def max_array_index(self) -> int: ...

    def _key(self, worker: WorkerId) -> Key: ...

    def _send(self, submission: Submission, offset: int) -> None: ...


@dataclasses.dataclass
class _Lane:
    """Submissions that differ only in amounts. They share a partition and an account, and so their limits."""

    room: int = _MOST_AT_ONCE
    full_at: float = 0.0
    pause: float = 0.0
    announced: bool = False


@dataclasses.dataclass
class _Outgoing:
    submission: Submission
    lane: _Lane
    waiting: collections.deque[WorkerId]
    #: Those of `waiting` that the submit log has already.
    recorded: set[WorkerId] = dataclasses.field(default_factory=set)
    #: What the scheduler said against it. That only counts once a later look at the queue has not shown the job.
    refusal: str = ""
    refused_at: float = 0.0

    @property
    def mark(self) -> str:
        first = self.submission.workers[0]
        return first.folder.file(f"engine/{first.task_name}.in_doubt")

    def record(self, workers: list[WorkerId], engine: Scheduler) -> None:
        if new := [worker for worker in workers if worker not in self.recorded]:
            self.submission.record(new, engine.name.lower(), engine_info=engine._key(new[0])[0])
            self.recorded.update(new)


class Outbox:
    def __init__(self, engine: Scheduler, queue: Queue) -> None:
        self.unsent: set[WorkerId] = set()
        self._engine = engine
        self._queue = queue
        self._outgoing: list[_Outgoing] = []
        self._lanes: dict[str, _Lane] = collections.defaultdict(_Lane)
        self._doubts: dict[str, float] = {}  # since when each mark is known
        self._unanswered_at = 0.0

    def add(self, submission: Submission) -> None:
        kind = {name: value for name, value in submission.rqmt.items() if name not in ("cpu", "mem", "time")}
        self._outgoing.append(_Outgoing(submission, self._lanes[repr(kind)], collections.deque(submission.workers)))
        self.unsent.update(submission.workers)

    def send(self) -> bool:
        """Returns whether any worker has left the outbox."""
        before = len(self.unsent)
        for outgoing in self._outgoing:
            while self._is_due(outgoing) and self._advance(outgoing):
                pass
        self._outgoing = [outgoing for outgoing in self._outgoing if outgoing.waiting]
        return len(self.unsent) < before

    def _is_due(self, outgoing: _Outgoing) -> bool:
        """After a failure, the rest waits for the queue to answer again, instead of running into the same."""
        lane = outgoing.lane
        may_have_room = self._queue.shrunk_at > lane.full_at or time.monotonic() >= lane.full_at + lane.pause
        last_failure = max(self._unanswered_at, outgoing.refused_at)
        return bool(outgoing.waiting) and may_have_room and self._queue.was_read_after(last_failure)

    def _advance(self, outgoing: _Outgoing) -> bool:
        """Deal with the next array. Returns False if it has to wait."""
        while outgoing.waiting and not self._needs_sending(outgoing.waiting[0]):
            self.unsent.discard(outgoing.waiting.popleft())
            outgoing.refusal = ""  # the scheduler has taken it after all
        if outgoing.refusal:
            self._give_up(outgoing)
        if not outgoing.waiting:
            mark = outgoing.mark
            if os.path.exists(mark) and not any(other.waiting and other.mark == mark for other in self._outgoing):
                self._end_doubt(mark)
            return False
        if self._in_doubt(outgoing.mark):
            return False
        self._try(outgoing, *self._next_array(outgoing))
        return True

    def _next_array(self, outgoing: _Outgoing) -> tuple[list[WorkerId], int]:
        """Its workers, and its offset."""
        max_index = self._engine.max_array_index() if outgoing.waiting[-1].number > 1 else 1
        offset = offset_of(outgoing.waiting[0].number, max_index)
        fitting = itertools.takewhile(lambda worker: worker.number <= offset + max_index, outgoing.waiting)
        return list(itertools.islice(filter(self._needs_sending, fitting), outgoing.lane.room)), offset

    def _try(self, outgoing: _Outgoing, workers: list[WorkerId], offset: int) -> None:
        if not workers:  # the first has ended just now
            return
        lane, mark, name = outgoing.lane, outgoing.mark, self._engine._key(workers[0])[0]
        outgoing.record(workers, self._engine)
        touch(mark)
        try:
            self._engine._send(dataclasses.replace(outgoing.submission, workers=workers), offset)
        except NoAnswer as failure:
            self._unanswered_at = time.monotonic()
            self._doubts[mark] = self._unanswered_at + failure.lingers
            lane.room = max(1, len(workers) // 2)  # Slurm's sbatch hangs when an array is more than its queue holds
            log.warning(f"Warning: {_one_line(failure)}. {name} is sent again unless it shows up in the queue.")
            return
        except QueueFull as failure:
            workers[0].folder.retract_submission(workers[0].task_name, [worker.number for worker in workers])
            outgoing.recorded.difference_update(workers)
            self._note_full(lane, len(workers), failure)
        except Exception as error:  # also of worker_wrapper, or of a subclass
            said = _one_line(error) if isinstance(error, CommandFailed) else describe_briefly(error, gs.BASE_DIR)
            outgoing.refusal, outgoing.refused_at = said or repr(error), time.monotonic()
        else:
            while outgoing.waiting and outgoing.waiting[0].number <= workers[-1].number:
                self.unsent.discard(outgoing.waiting.popleft())
            lane.room, lane.pause = min(max(lane.room, 2 * len(workers)), _MOST_AT_ONCE), 0.0
        self._end_doubt(mark)

    def _note_full(self, lane: _Lane, refused_count: int, failure: QueueFull) -> None:
        """Half as many are tried at once. If not even one fits, the lane waits."""
        lane.room = max(1, refused_count // 2)
        if refused_count == 1:
            lane.full_at, lane.pause = time.monotonic(), min(max(1.0, 2 * lane.pause), _LONGEST_PAUSE)
            if not lane.announced:
                lane.announced = True
                said = _one_line(failure)
                log.warning(f"Note: {self._engine.name} takes no more for now, so the rest is sent as it does. {said}")

    def _give_up(self, outgoing: _Outgoing) -> None:
        workers = list(filter(self._needs_sending, outgoing.waiting))
        outgoing.record(workers, self._engine)
        advice = "Correct its requirements or the settings; the next manager submits it again."
        for worker in workers:
            write_atomically(worker.file("refused"), f"{self._engine.name} refuses it. {advice} {outgoing.refusal}\n")
        self.unsent.difference_update(outgoing.waiting)
        outgoing.waiting.clear()

    def _needs_sending(self, worker: WorkerId) -> bool:
        over = worker.has("finished") or worker.has("error") or worker.folder.is_finished()
        return os.path.isdir(worker.job_path) and not (over or self._queue.holds(self._engine._key(worker)))

    def _in_doubt(self, mark: str) -> bool:
        """Whether the queue was last read too soon after a submission with an unknown result."""
        if not os.path.exists(mark):
            return False
        since = self._doubts.setdefault(mark, time.monotonic())
        return not self._queue.was_read_after(since + self._engine.timeout)

    def _end_doubt(self, mark: str) -> None:
        remove(mark)
        self._doubts.pop(mark, None)


def _one_line(error: Exception) -> str:
    return "; ".join(filter(None, map(str.strip, str(error).splitlines())))
