"""What the manager expects of the thing that runs its workers."""

import abc
import dataclasses
import os
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.rqmt import Rqmt
from sisyphus.errors import SisyphusError
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId
from sisyphus.task import Task

__all__ = ["EngineSelector"]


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
        return [str(word) for word in gs.worker_wrapper(self.task.job, self.task.name(), call)]

    def record(self, workers: list[WorkerId], engine_name: str, **details: Any) -> None:
        entry = self.rqmt | self.notes | {"engine_name": engine_name} | details
        workers[0].folder.record_submission(self.task.name(), [worker.number for worker in workers], entry)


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
    def stop_command(self, worker: WorkerId) -> str | None:
        """How a user stops this worker; None if it would not outlive the manager, or is not this engine's."""

    def engine_for(self, rqmt: Rqmt) -> "EngineBase":
        return self

    def adopt(self, worker: WorkerId) -> None:
        """This worker is running, though not by this engine's doing."""
        return

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        """Corrections to an interrupted worker's own usage record: `out_of_memory`, `used_time`."""
        return {}

    def complaint(self, worker: WorkerId) -> str:
        """Why a worker is in QUEUE_ERROR, and what to do."""
        return ""

    def ceilings(self, rqmt: Rqmt) -> dict[str, float]:
        """The most `time` and `mem` that such a task could be given. Escalation stops there."""
        return {}

    def descriptors(self) -> list[int]:
        """Files that become readable when `poll` has news."""
        return []

    def stop_engine(self) -> None:
        """The manager is leaving. Workers go on."""
        return


class EngineSelector(EngineBase):
    """Sends each task to the engine that its requirement `engine` names. Mini tasks name "short"."""

    def __init__(self, engines: dict[str, EngineBase], default_engine: str) -> None:
        if default_engine not in engines:
            raise SisyphusError(f"The default engine {default_engine!r} is none of {', '.join(engines)}.")
        self.engines = engines
        self.default_engine = default_engine

    def engine_for(self, rqmt: Rqmt) -> EngineBase:
        name = rqmt.get("engine", self.default_engine)
        if name not in self.engines and name != "short":
            raise SisyphusError(f"A task asks for the engine {name!r}; settings.py has {', '.join(self.engines)}.")
        return self.engines.get(name, self.engines[self.default_engine]).engine_for(rqmt)

    def submit(self, submission: Submission) -> None:
        self.engine_for(submission.rqmt).submit(submission)

    def poll(self) -> set[WorkerId]:
        return {worker for engine in self.engines.values() for worker in engine.poll()}

    def worker_state(self, worker: WorkerId) -> State:
        states = (engine.worker_state(worker) for engine in self.engines.values())
        return next((state for state in states if state is not State.UNKNOWN), State.UNKNOWN)

    def stop_command(self, worker: WorkerId) -> str | None:
        return next(filter(None, (engine.stop_command(worker) for engine in self.engines.values())), None)

    def adopt(self, worker: WorkerId) -> None:
        for engine in self.engines.values():
            engine.adopt(worker)

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        return {name: value for engine in self.engines.values() for name, value in engine.cause_of_end(worker).items()}

    def complaint(self, worker: WorkerId) -> str:
        return "".join(engine.complaint(worker) for engine in self.engines.values())

    def descriptors(self) -> list[int]:
        return [descriptor for engine in self.engines.values() for descriptor in engine.descriptors()]

    def stop_engine(self) -> None:
        for engine in self.engines.values():
            engine.stop_engine()


def configured_engine() -> EngineBase:
    """The engine of settings.py, with its first look at the queue taken."""
    engine = gs.engine()
    if not isinstance(engine, EngineBase):
        raise SisyphusError(
            f"engine() in settings.py returned {engine!r}. Return a LocalEngine, a SlurmEngine or an EngineSelector."
        )
    engine.poll()
    return engine
