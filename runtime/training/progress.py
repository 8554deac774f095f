"""Telling how far a training has come."""

import datetime
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

from runtime.extras import import_extra
from runtime.formats.atomic import write_json
from runtime.training.scores import Scores
from runtime.training.store import Position

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Writes to the log, to a progress file and to a folder for TensorBoard."""

    def __init__(self, num_epochs: int, file: str | os.PathLike[str] | None, board_folder: Path | None) -> None:
        self.num_epochs, self.file = num_epochs, file
        self._board = None
        if board_folder is not None:
            self._board = import_extra("torch.utils.tensorboard", "tensorboard").SummaryWriter(board_folder)
        self._last_line = time.monotonic()
        self._start: tuple[float, float] | None = None  # the time and the share done, after the slow first update

    def advance(self, at: Position, within: float, rate: float, scores: Scores) -> None:
        """Call after each update, with the share of the epoch that is done."""
        epoch = at.epoch
        now, done = time.monotonic(), (epoch - 1 + within) / self.num_epochs
        self._start = self._start or (now, done)
        if now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = self._record(done)
            self._plot(at.step, {"learning_rate": rate, **{f"running/{k}": v for k, v in scores.means().items()}})
            log.info("epoch %d/%d %3.0f%%: %s, rate %.2e, %s", epoch, self.num_epochs, 100 * within, scores, rate, left)

    def end_epoch(self, at: Position, seconds: float, scores: Mapping[str, Scores]) -> None:
        left = self._record(at.epoch / self.num_epochs)
        summary = "; ".join(f"{name}: {part}" for name, part in scores.items())
        log.info("epoch %d/%d done in %.0f s. %s. %s", at.epoch, self.num_epochs, seconds, summary, left)
        self._plot(at.step, {f"{name}/{k}": v for name, part in scores.items() for k, v in part.means().items()})

    def _plot(self, step: int, values: Mapping[str, float]) -> None:
        if self._board is not None:
            for name, value in values.items():
                self._board.add_scalar(name, value, step)
            self._board.flush()

    def _record(self, done: float) -> str:
        """Write the progress file, and return the time left in words."""
        seconds = None
        if self._start and done > self._start[1]:
            seconds = round((time.monotonic() - self._start[0]) / (done - self._start[1]) * (1 - done))
        if self.file is not None:
            write_json(self.file, {"version": FORMAT_VERSION, "fraction": done, "seconds_left": seconds})
        return "ETA unknown" if seconds is None else f"ETA {datetime.timedelta(seconds=seconds)}"
