"""Runs workers on the manager's machine, as many at a time as fit."""

import collections
import dataclasses
import logging
import os
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sisyphus import machine
from sisyphus.engines.base import EngineBase, Submission
from sisyphus.engines.rqmt import Rqmt, to_gib
from sisyphus.errors import SisyphusError
from sisyphus.store.locks import Lock
from sisyphus.store.state import State
from sisyphus.store.workdir import WorkerId
from sisyphus.worker.launcher import Launcher

__all__ = ["LocalEngine"]

log = logging.getLogger(__name__)


class _Size(NamedTuple):
    cpu: float
    mem: float  # GiB
    gpu: int

    def fits_into(self, other: "_Size") -> bool:
        return all(mine <= theirs + 1e-9 for mine, theirs in zip(self, other, strict=True))


@dataclasses.dataclass
class _Running:
    size: _Size
    gpu_ids: list[str]
    #: Not started through our launcher, so that only its lock tells when it ends.
    adopted: bool


class LocalEngine(EngineBase):
    """Runs tasks on the manager's machine, as many at a time as fit.

    Cores and memory are only counted: nothing stops a task from using more than it asked for. A request that is larger
    than the machine is cut down, with a note. Workers are forks of `sis launcher`, and `ps` shows them under that name.
    The launcher imports no recipe, so each worker runs current code. It does import, once and until they are edited,
    the installed packages that set `__sis_preload__ = True`.

    Args:
        cpus: By default, all cores.
        gpus: By default, all GPUs. A task sees only those that it asked for.
        available_gpus: The ids to hand out, such as "2,3".
        mem: GiB, or a size such as "64G". By default, all memory.
    """

    def __init__(
        self, cpus: float | None = None, gpus: int | None = None, available_gpus: str = "", mem: Any = None
    ) -> None:
        ids = [name.strip() for name in available_gpus.split(",")] if available_gpus else machine.gpu_ids()
        if gpus is not None and gpus > len(ids):
            if available_gpus:
                raise SisyphusError(f"LocalEngine has gpus={gpus}, but available_gpus names only {len(ids)}.")
            ids = [str(number) for number in range(gpus)]
        self.default_rqmt = {"cpu": 1, "mem": 1, "time": 1}
        self._gpu_ids = ids[:gpus]
        memory = machine.memory_gib() if mem is None else to_gib(mem)
        self._capacity = _Size(cpus or machine.cpu_count(), memory, len(self._gpu_ids))
        # One queue for each size: finding work that fits does not depend on how much is queued.
        self._queues: dict[_Size, collections.deque[WorkerId]] = {}
        self._queued: dict[WorkerId, tuple[Submission, list[str]]] = {}
        self._running: dict[WorkerId, _Running] = {}
        self._changed: set[WorkerId] = set()
        self._noted: set[str] = set()
        self._launcher = Launcher()

    def submit(self, submission: Submission) -> None:
        size = self._clamped(submission.rqmt)
        self._note_excess(submission, size)
        for worker in submission.workers:
            call = [*submission.call("worker", "--redirect_output"), str(worker.number)]
            self._queued[worker] = (submission, submission.wrapped(call))
            self._queues.setdefault(size, collections.deque()).append(worker)
        self._start_what_fits()

    def poll(self) -> set[WorkerId]:
        ended, orphaned = self._launcher.collect()
        for worker in orphaned:
            self._running[worker].adopted = True
        ended += [w for w, running in self._running.items() if running.adopted and not Lock(w.file("lock")).is_held()]
        for worker in ended:
            del self._running[worker]
        self._start_what_fits()
        changed, self._changed = self._changed, set()
        return changed.union(ended)

    def worker_state(self, worker: WorkerId) -> State:
        if worker in self._running:
            return State.RUNNING
        return State.QUEUE if worker in self._queued else State.UNKNOWN

    def stop_command(self, workers: Collection[WorkerId]) -> str:
        pids = [str(pid) for worker in workers if worker in self._running and (pid := self._pid(worker))]
        return f"kill {' '.join(pids)}" if pids else ""

    def _pid(self, worker: WorkerId) -> int | None:
        lock = Lock(worker.file("lock"))
        deadline = time.monotonic() + 2  # for one that has only just been started
        while not ((lock.is_held() and lock.holder()) or worker.has("finished") or time.monotonic() > deadline):
            time.sleep(0.01)
        return lock.holder().get("pid") if lock.is_held() else None

    def adopt(self, worker: WorkerId) -> None:
        lock = Lock(worker.file("lock"))
        if lock.is_held() and lock.holder().get("host") == machine.host_name():
            last = (worker.submissions() or [self.default_rqmt])[-1]
            self._running[worker] = _Running(self._clamped(last), last.get("gpu_ids", []), adopted=True)

    def descriptors(self) -> list[int]:
        return self._launcher.descriptors()

    def stop_engine(self) -> None:
        self._launcher.close()

    def _clamped(self, rqmt: Rqmt) -> _Size:
        cpu, mem, gpu = (min(rqmt.get(name) or 0, limit) for name, limit in self._capacity._asdict().items())
        return _Size(cpu, mem, int(gpu))

    def _note_excess(self, submission: Submission, size: _Size) -> None:
        granted = size._asdict() | {"multi_node_slots": 1}
        for name, limit in granted.items():
            if (asked := submission.rqmt.get(name) or 0) > limit:
                job_class = type(submission.task.job).__name__
                note = f"Note: {job_class} asks for {name}={asked:g}; it runs with the {limit:.3g} available here."
                if note not in self._noted:
                    self._noted.add(note)
                    log.warning(note)

    def _free(self) -> _Size:
        sizes = [running.size for running in self._running.values()]
        cpu, mem, gpu = (total - sum(used) for total, *used in zip(self._capacity, *sizes, strict=True))
        return _Size(cpu, mem, gpu)

    def _start_what_fits(self) -> None:
        # Large tasks first: they are the hardest to place, and usually the longest.
        for size in sorted(self._queues, key=lambda size: (size.gpu, size.cpu, size.mem), reverse=True):
            queue = self._queues[size]
            while queue and size.fits_into(self._free()):
                self._start(queue.popleft(), size)
            if not queue:
                del self._queues[size]

    def _start(self, worker: WorkerId, size: _Size) -> None:
        submission, command = self._queued.pop(worker)
        self._changed.add(worker)
        if not os.path.isdir(worker.job_path):  # deleted while it was queued; the manager will set it up again
            return
        taken = {name for running in self._running.values() for name in running.gpu_ids}
        gpu_ids = [name for name in self._gpu_ids if name not in taken][: size.gpu]
        # Recorded only now: this queue dies with the manager, and what never started must not count as a retry.
        submission.record([worker], "local", engine_info=machine.host_name(), gpu_ids=gpu_ids)
        variables = {"CUDA_VISIBLE_DEVICES": ",".join(gpu_ids)} if self._gpu_ids else {}
        self._running[worker] = _Running(size, gpu_ids, adopted=False)  # first, so that Ctrl-C cannot overlook it
        try:
            self._launcher.start(worker, command, variables)
        except OSError:
            del self._running[worker]
            raise
