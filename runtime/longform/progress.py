"""How much of some recordings is done: a bar in a terminal, and elsewhere a line in the log now and then."""

import contextlib
import datetime
import itertools
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Self

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10


class AudioProgress:
    def __init__(self, durations: Iterable[float]) -> None:
        self._starts = [0.0, *itertools.accumulate(durations)]
        self._began = self._reported = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress, TimeElapsedColumn

            columns = *Progress.get_default_columns(), TimeElapsedColumn()
            self._bar = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, speed_estimate_period=600
            )
            self._task = self._bar.add_task(f"{self._starts[-1] / 60:.1f} min of audio", total=self._starts[-1])

    def __enter__(self) -> Self:
        if self._bar is not None:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, recording: int, seconds: float) -> None:
        """All before this recording are done, and so many seconds of it."""
        done, total = self._starts[recording] + seconds, self._starts[-1]
        if self._bar is not None:
            self._bar.update(self._task, completed=done)
        elif (now := time.monotonic()) > self._reported + _SECONDS_BETWEEN_LINES and 0 < done < total:
            left = datetime.timedelta(seconds=round((now - self._began) * (total / done - 1)))
            log.info("%.0f%% of %.1f min of audio, %s to go", 100 * done / total, total / 60, left)
            self._reported = now

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """For printing, which may go to the same terminal."""
        self.__exit__()
        yield
        self.__enter__()
