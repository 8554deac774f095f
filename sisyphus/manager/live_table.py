"""The table at the bottom of a terminal. Log lines scroll past above it."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from sisyphus.manager.messages import progress, summary
from sisyphus.status import JobStatus
from sisyphus.store.state import FAILED, State
from sisyphus.survey import Survey

_PERIOD = 1.0  # seconds between redraws, at least


@contextlib.contextmanager
def live_table(survey: Survey) -> Iterator[Callable[[], None]]:
    """Yields a function to call often, which redraws when it is time. Does nothing unless on a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    due = 0.0

    def redraw() -> None:
        nonlocal due
        if time.monotonic() >= due:
            began = time.process_time()
            live.update(_table(survey, rows=max(3, console.height // 2)), refresh=True)
            due = time.monotonic() + max(_PERIOD, 200 * (time.process_time() - began))

    # With a table from the start: the imports of the first would otherwise put off the second by seconds.
    with Live(_table(survey, rows=0), console=console, auto_refresh=False, transient=True) as live:
        yield redraw


def _table(survey: Survey, rows: int) -> Any:
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("state", "job", "task", "progress"):
        table.add_column(heading, no_wrap=heading != "job", overflow="fold" if heading == "job" else "ellipsis")
    shown = sorted(survey.active.items(), key=lambda item: (item[1].state is not State.RUNNING, item[1].busy))
    for job, status in shown[:rows]:
        running = status.state is State.RUNNING
        state = Text(status.state, style="red" if status.state in FAILED else "green" if running else "yellow")
        name = job.get_one_alias() or job.get_vis_name() or job.job_id()
        table.add_row(state, Text(name), Text(_task_text(status)), Text(progress(job) if running else ""))
    return Group(Text(), table, Text(summary(survey), style="bold"))


def _task_text(status: JobStatus) -> str:
    if status.task is None:
        return ""
    done = f" {len(status.workers_in(State.FINISHED))}/{len(status.workers)}" if len(status.workers) > 1 else ""
    return status.task.name() + done
