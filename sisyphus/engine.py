"""Choosing an engine: the one of settings.py, and among several the one for a task."""

import functools
import inspect
from collections.abc import Collection, Sequence
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.rqmt import Rqmt
from sisyphus.errors import SisyphusError
from sisyphus.localengine import LocalEngine
from sisyphus.settings_check import check_keys
from sisyphus.slurm import SlurmEngine
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId

__all__ = ["EngineSelector"]


class EngineSelector(EngineBase):
    """Sends each task to the engine that its requirement `engine` names. Mini tasks name "short".

    Args:
        engines: By name.
        default_engine: The name of the engine for tasks that name none, and for mini tasks if there is no "short".
    """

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

    def stop_command(self, workers: Collection[WorkerId]) -> str:
        commands = (engine.stop_command(workers) for engine in self.engines.values())
        return "; ".join(dict.fromkeys(filter(None, commands)))

    def adopt(self, worker: WorkerId) -> None:
        for engine in self.engines.values():
            engine.adopt(worker)

    def cause_of_end(self, worker: WorkerId) -> dict[str, Any]:
        return {name: value for engine in self.engines.values() for name, value in engine.cause_of_end(worker).items()}

    def complaint(self, workers: Sequence[WorkerId]) -> str:
        return next(filter(None, (engine.complaint(workers) for engine in self.engines.values())), "")

    def withdraw(self, worker: WorkerId) -> bool:
        return any(engine.withdraw(worker) for engine in self.engines.values())

    def descriptors(self) -> list[int]:
        return [descriptor for engine in self.engines.values() for descriptor in engine.descriptors()]

    def stop_engine(self) -> None:
        for engine in self.engines.values():
            engine.stop_engine()


def default_engine() -> EngineBase:
    """This machine, or with the setting SLURM the cluster for all but mini tasks."""
    if not gs.SLURM and gs.SLURM != {}:
        return LocalEngine()
    options = gs.SLURM if isinstance(gs.SLURM, dict) else {}
    check_keys("SLURM", options, inspect.signature(SlurmEngine).parameters)
    cluster = SlurmEngine(**options)
    return EngineSelector({"short": LocalEngine(cpus=2, gpus=0), "long": cluster}, default_engine="long")


def configured_engine() -> EngineBase:
    """A new engine as settings.py has it, with its first look at the queue taken."""
    engine = _new_engine()
    engine.poll()
    return engine


@functools.cache
def cached_engine() -> EngineBase:
    """The engine that `sis manager` submits to. A config or a hook may change its `default_rqmt`."""
    return _new_engine()


def _new_engine() -> EngineBase:
    engine = gs.engine()
    if not isinstance(engine, EngineBase):
        raise SisyphusError(
            f"engine() in settings.py returned {engine!r}. Return a LocalEngine, a SlurmEngine or an EngineSelector."
        )
    return engine
