"""Telling how far a training has come."""

import datetime
import logging
import os
import time

from runtime.formats.atomic import write_json
from runtime.training.scores import Scores

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, num_epochs: int, file: str | os.PathLike[str] | None) -> None:
        self.num_epochs, self.file = num_epochs, file
        self._last_line = time.monotonic()
        self._start: tuple[float, float] | None = None  # the time and the share done, after the slow first update

    def advance(self, epoch: int, within: float, rate: float, scores: Scores) -> None:
        """Call after each update, with the share of the epoch that is done."""
        now, done = time.monotonic(), (epoch - 1 + within) / self.num_epochs
        self._start = self._start or (now, done)
        if now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = self.record(done)
            log.info("epoch %d/%d %3.0f%%: %s, rate %.2e, %s", epoch, self.num_epochs, 100 * within, scores, rate, left)

    def record(self, done: float) -> str:
        """Write the progress file, and return the time left in words."""
        seconds = None
        if self._start and done > self._start[1]:
            seconds = round((time.monotonic() - self._start[0]) / (done - self._start[1]) * (1 - done))
        if self.file is not None:
            write_json(self.file, {"format_version": FORMAT_VERSION, "fraction": done, "seconds_left": seconds})
        return "ETA unknown" if seconds is None else f"ETA {datetime.timedelta(seconds=seconds)}"
