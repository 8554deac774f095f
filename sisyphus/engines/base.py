"""What the manager expects of the thing that runs its workers."""

import abc
import dataclasses
import os
from collections.abc import Collection, Sequence
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.rqmt import Rqmt
from sisyphus.private_api import lacks
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId
from sisyphus.task import Task


@dataclasses.dataclass(frozen=True)
class Submission:
    """Workers of one task that need the same resources."""

    task: Task
    workers: list[WorkerId]
    rqmt: Rqmt
    #: More for the submit log.
    notes: dict[str, Any]

    def call(self, *words: str) -> list[str]:
        """The command `sis WORDS JOBDIR TASK`."""
        folder = os.path.relpath(self.workers[0].job_path, gs.BASE_DIR)
        return [*map(str, gs.SIS_COMMAND), *words, folder, self.task.name()]

    def wrapped(self, call: list[str]) -> list[str]:
        wrapper = self.task.job._sis_wrapper()
        return [str(word) for word in wrapper(self.task.job, self.task.name(), call)]

    def record(self, workers: list[WorkerId], engine_name: str, **details: Any) -> None:
        entry = self.rqmt | self.notes | {"engine_name": engine_name} | details
        workers[0].folder.record_submission(self.task.name(), [worker.number for worker in workers], entry)


@lacks("reset_cache start_engine")
class EngineBase(abc.ABC):
    """An engine is only asked from the manager's loop, and should never block it for long."""

    default_rqmt: Rqmt

    @abc.abstractmethod
    def submit(self, submission: Submission) -> None:
        """From now on, `worker_state` knows these workers until they have ended."""

    @abc.abstractmethod
    def poll(self) -> set[WorkerId]:
        """Catch up with events, and return the workers whose state has changed."""

    @abc.abstractmethod
    def worker_state(self, worker: WorkerId) -> State:
        """QUEUE, RUNNING, QUEUE_ERROR or UNKNOWN, as of the last `poll`."""

    @abc.abstractmethod
    def stop_command(self, workers: Collection[WorkerId]) -> str:
        """How a user stops those of these workers that are this engine's, and would outlive the manager."""

    def engine_for(self, rqmt: Rqmt) -> "EngineBase":
        return self

    def get_used_engine_by_rqmt(self, rqmt: Rqmt) -> "EngineBase":
        """`engine_for`, as settings files from RWTH's Sisyphus call it."""
        return self.engine_for(rqmt)

    def adopt(self, worker: WorkerId) -> None:
        """This worker is running, though not by this engine's doing."""
        return

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        """Corrections to an interrupted worker's own usage record: `out_of_memory`, `used_time`."""
        return {}

    def complaint(self, workers: Sequence[WorkerId]) -> str:
        """Of workers in one state: why they are in QUEUE_ERROR and what to do, or what is unusual about their wait."""
        return ""

    def withdraw(self, worker: WorkerId) -> bool:
        """Cancel a worker in QUEUE_ERROR if it asks for too much, so that it can be submitted with less."""
        return False

    def ceilings(self, rqmt: Rqmt) -> dict[str, float]:
        """The most `time` and `mem` that such a task could be given. Escalation stops there."""
        return {}

    def descriptors(self) -> list[int]:
        """Files that become readable when `poll` has news."""
        return []

    def stop_engine(self) -> None:
        """The manager is leaving. Workers go on."""
        return
