"""A worker's record of the time and memory that it uses. Escalation reads it; its age is a sign of life."""

import contextlib
import os
import resource
import threading
import time
from typing import Any

import psutil

from sisyphus.files import remove, write_atomically
from sisyphus.machine import GIB, host_name
from sisyphus.store.family import descendants

_WRITE_PERIOD = 60  # seconds


class UsageRecorder:
    def __init__(self, path: str, submissions: list[dict[str, Any]]) -> None:
        self.out_of_memory = False
        #: Warned of its time limit, the task has saved its state and asked to be resumed.
        self.paused = False
        self._submission = len(submissions)
        rqmt = submissions[-1] if submissions else {}
        self._path = path
        self._rqmt = {name: rqmt[name] for name in ("cpu", "gpu", "mem", "time") if name in rqmt}
        self._user = os.environ.get("USER", "")
        self._start = self._sampled_at = self._written_at = time.monotonic()
        self._cpu_seconds = 0.0
        self._current = self._peak = {"cpu": 0.0, "rss": 0.0, "vms": 0.0}
        self._written_rss = 0.0
        self._writing = threading.RLock()  # a signal handler may write while the main thread does

    def start(self) -> None:
        remove(self._path)  # it describes an earlier attempt
        threading.Thread(target=self._watch, daemon=True).start()

    def write(self) -> None:
        record = {
            "current": self._current,
            "max": self._peak,
            "used_time": (time.monotonic() - self._start) / 3600,
            "out_of_memory": self.out_of_memory,
            "paused": self.paused,
            "submission": self._submission,
            "requested_resources": self._rqmt,
            "host": host_name(),
            "pid": os.getpid(),
            "user": (self._user,),
            "current_time": time.ctime(),
        }
        self._written_at, self._written_rss = time.monotonic(), self._peak["rss"]
        with self._writing, contextlib.suppress(OSError):  # a task must not fail over its statistics
            write_atomically(self._path, f"{record!r}\n")

    def close(self) -> None:
        """Write the last record, and keep the thread from writing another."""
        self._writing.acquire()
        if not self._peak["rss"]:  # too short for a sample
            self._peak = self._peak | {"rss": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / GIB}
        self.write()

    def _watch(self) -> None:
        """A worker that is killed for its memory gets no last word, so growth is written down at once."""
        while True:
            time.sleep(0.5 if time.monotonic() - self._start < 30 else 5)
            self._sample()
            if self._peak["rss"] > 1.1 * self._written_rss or time.monotonic() - self._written_at > _WRITE_PERIOD:
                self.write()

    def _sample(self) -> None:
        rss = vms = cpu_seconds = 0.0
        for process in [psutil.Process(), *descendants()]:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                rss += memory.rss / GIB
                vms += memory.vms / GIB
                cpu_seconds += sum(process.cpu_times()[:4])
        now = time.monotonic()
        percent = 100 * max(0, cpu_seconds - self._cpu_seconds) / (now - self._sampled_at)
        self._cpu_seconds, self._sampled_at = cpu_seconds, now
        self._current = {"cpu": round(percent, 1), "rss": rss, "vms": vms}
        self._peak = {name: max(value, self._peak[name]) for name, value in self._current.items()}
