"""Progress while jobs run: a table at the bottom of a terminal, and elsewhere a line in the log now and then."""

import contextlib
import datetime
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from sisyphus.files import tail
from sisyphus.job import Job
from sisyphus.manager.messages import label, progress, summary, without_controls
from sisyphus.status import JobStatus
from sisyphus.store.state import FAILED, State
from sisyphus.survey import Survey

log = logging.getLogger(__name__)

_PERIOD = 1.0  # seconds between updates, at least
#: Seconds between the lines about one job. Within these bounds, it is half of the time that the job has been watched.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 10, 600
_LINE_WIDTH = 200
_TIME_STAMP = re.compile(r"^(\[[\d :,-]+\]|\d\d:\d\d:\d\d) ")


@contextlib.contextmanager
def progress_display(survey: Survey) -> Iterator[Callable[[], None]]:
    """Yields a function to call often, which shows the progress when it is time."""
    if not sys.stderr.isatty():
        yield _throttled(ProgressLines(survey).update)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    # With a table from the start: the imports of the first would otherwise put off the second by seconds.
    with Live(_table(survey, 0, console.width), console=console, auto_refresh=False, transient=True) as live:
        yield _throttled(lambda: live.update(_table(survey, max(3, console.height // 2), console.width), refresh=True))


class ProgressLines:
    """Logs what each running task is doing, ever more rarely."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        #: By job and task: when it was first seen running, and when its next line is due.
        self._watched: dict[tuple[Job, str], tuple[float, float]] = {}

    def update(self) -> None:
        now, earlier, self._watched = time.monotonic(), self._watched, {}
        for job, status in self._survey.active.items():
            if status.task is None or not status.workers_in(State.RUNNING):
                continue
            key = job, status.task.name()
            since, due = earlier.get(key, (now, now + _SHORTEST_PAUSE))
            if now >= due:
                details = [f"task {_task_text(status)}", _elapsed(status), _activity(job, status, _LINE_WIDTH)]
                log.info(f"progress: {label(job)}, {', '.join(filter(None, details))}")
                due = now + min(max(_SHORTEST_PAUSE, (now - since) / 2), _LONGEST_PAUSE)
            self._watched[key] = since, due


def _throttled(update: Callable[[], None]) -> Callable[[], None]:
    due = 0.0

    def update_if_due() -> None:
        nonlocal due
        if time.monotonic() >= due:
            began = time.process_time()
            update()
            due = time.monotonic() + max(_PERIOD, 200 * (time.process_time() - began))

    return update_if_due


def _table(survey: Survey, rows: int, width: int) -> Any:
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    headings = ("state", "job", "task", "time", "progress")
    for heading in headings:
        table.add_column(heading, no_wrap=heading != "job", overflow="fold" if heading == "job" else "ellipsis")
    shown = sorted(survey.active.items(), key=lambda item: (item[1].state is not State.RUNNING, item[1].busy))[:rows]
    cells = [(status.state, _name(job), _task_text(status), _elapsed(status)) for job, status in shown]
    taken = sum(max(map(len, column)) + 2 for column in zip(headings[:-1], *cells, strict=True))
    for (job, status), (state, *others) in zip(shown, cells, strict=True):
        style = "red" if state in FAILED else "green" if state is State.RUNNING else "yellow"
        activity = _activity(job, status, max(width // 3, width - taken))
        table.add_row(Text(state, style=style), *map(Text, others), Text(activity))
    return Group(Text(), table, Text(summary(survey), style="bold"))


def _name(job: Job) -> str:
    return job.get_one_alias() or job.get_vis_name() or job.job_id()


def _task_text(status: JobStatus) -> str:
    if status.task is None:
        return ""
    done = f" {len(status.workers_in(State.FINISHED))}/{len(status.workers)}" if len(status.workers) > 1 else ""
    return status.task.name() + done


def _elapsed(status: JobStatus) -> str:
    """Since the first running worker has written its lock."""
    try:
        began = os.path.getmtime(status.workers_in(State.RUNNING)[0].file("lock"))
    except (IndexError, OSError):
        return ""
    return str(datetime.timedelta(seconds=max(0, int(time.time() - began))))


def _activity(job: Job, status: JobStatus, width: int) -> str:
    """What a running job says about itself, and the last line of its log. The end, where an ETA stands, is kept."""
    if not (running := status.workers_in(State.RUNNING)):
        return ""
    last_line = _TIME_STAMP.sub("", tail(running[0].file("log"), 3).strip().rpartition("\n")[2])
    text = without_controls(" ".join(" | ".join(filter(None, [progress(job), last_line])).split()))
    if len(text) <= width:
        return text
    end = width // 3
    return f"{text[: max(0, width - end - 3)]}...{text[len(text) - end :]}"
