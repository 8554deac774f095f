"""The states of jobs and tasks, and the rules that derive them from what was observed. Nothing here reads a file."""

import enum
from collections.abc import Iterable
from typing import Any, NamedTuple


class State(str, enum.Enum):
    """In order of precedence: a task is in the first state that any of its workers is in."""

    ERROR = "error"
    QUEUE_ERROR = "queue_error"
    INTERRUPTED_NOT_RESUMABLE = "interrupted_not_resumable"
    INTERRUPTED_RESUMABLE = "interrupted_resumable"
    RUNNABLE = "runnable"
    QUEUE = "queue"
    RUNNING = "running"
    RETRY_ERROR = "retry_error"
    FINISHED = "finished"
    # Of whole jobs only
    WAITING = "waiting"
    HOLD = "hold"
    # An engine's answer about a worker that it does not have
    UNKNOWN = "unknown"

    def __str__(self) -> str:
        return self.value


STARTABLE = frozenset({State.RUNNABLE, State.INTERRUPTED_RESUMABLE})
BUSY = frozenset({State.QUEUE, State.RUNNING})
#: Nothing more happens until the user steps in.
FAILED = frozenset({State.ERROR, State.QUEUE_ERROR, State.INTERRUPTED_NOT_RESUMABLE, State.RETRY_ERROR})


class Observation(NamedTuple):
    """What is known about one worker."""

    finished: bool
    error: bool
    in_engine: State
    alive: bool
    started: bool
    out_of_retries: bool
    resumable: bool
    refused: bool = False


def worker_state(seen: Observation) -> State:
    if seen.finished:
        return State.FINISHED
    if seen.error:
        return State.ERROR
    if seen.in_engine is not State.UNKNOWN:
        return seen.in_engine
    if seen.alive:
        return State.RUNNING
    if seen.refused:
        return State.QUEUE_ERROR
    if not seen.started:
        return State.RUNNABLE
    if seen.out_of_retries:
        return State.RETRY_ERROR
    return State.INTERRUPTED_RESUMABLE if seen.resumable else State.INTERRUPTED_NOT_RESUMABLE


def task_state(worker_states: Iterable[State]) -> State:
    present = {State.FINISHED, *worker_states}
    return next(state for state in State if state in present)


def submissions_without_progress(submissions: list[dict[str, Any]], completed_fraction: float | None) -> int:
    """How many submissions began with the job as far along as it is now.

    A job that does not say how far it is has got further whenever it paused for its time limit.
    """
    if completed_fraction is None:
        pauses = [number for number, submission in enumerate(submissions) if submission.get("after_pause")]
        return len(submissions) - max(pauses, default=0)
    return sum((submission.get("completed_fraction") or 0) >= completed_fraction for submission in submissions)
