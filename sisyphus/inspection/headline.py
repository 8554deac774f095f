"""Why a job has failed, in one line.

A log may hold any number of errors that the task has survived. So only the way in which the worker ended counts.
"""

import contextlib
import os
import re

from sisyphus.files import tail
from sisyphus.status import JobStatus
from sisyphus.store.locks import Lock
from sisyphus.store.state import FAILED, State
from sisyphus.store.workdir import WorkerId
from sisyphus.worker.attempt import FAILURE_HEADING

_LINES_READ = 500
_LONGEST = 500
_TRACEBACK = "Traceback (most recent call last):"
#: As Python, compilers, Kaldi and most other programs word one.
_ERROR = re.compile(
    r"^[\w.]*(Error|Exception)(:|$)|(^|: |\] )(ERROR|FATAL|[Ee]rror|fatal)(:| \()|^\S+\.py:\d+: (?!\w*Warning)"
)
#: Errors which say no more than that a program has failed.
_EXIT_STATUS = "returned non-zero exit status"
_POINTS_BACK = re.compile(r"\b(see|is) above\.?$")
_LOGGED = re.compile(r"\[?(\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|INFO|WARNING|DEBUG)")
_OWN_WORDS = re.compile(r"\[[\d :-]{19}\] (Starting|Interrupted:) (.*)")


def headline(status: JobStatus) -> str:
    if status.message:
        lines = status.message.splitlines()
        text = _exception(lines) or " ".join(line for line in lines if not line.startswith(" "))
    else:
        worker = status.workers_in(*FAILED)[0]
        log = tail(worker.file("log"), _LINES_READ)
        text = error_in(log) if status.workers[worker] is State.ERROR else _interruption(worker, log)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"


def error_in(log: str) -> str:
    """The error that has ended a task. If a program that the task called has failed, that program's last words."""
    printed, heading, report = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", log).rpartition(FAILURE_HEADING)
    before, lines = _lines(printed), _lines(report)
    if not lines:
        return "It has failed, and its log does not say why."
    if not heading:
        return _unmarked_error(lines)
    return _or_its_cause(_exception(lines) or _statement(lines, 0), before)


def _unmarked_error(lines: list[str]) -> str:
    """Of a log by version 0.1.0 or by RWTH's Sisyphus, which does not mark where the worker's report begins."""
    if _POINTS_BACK.search(lines[-1]) or (index := _last_error(lines)) is None:
        index = len(lines) - 1
    start = _traceback_starts(lines)[-1] if index == _exception_index(lines) else index
    return _or_its_cause(_statement(lines, index), lines[:start])


def _or_its_cause(error: str, printed: list[str]) -> str:
    """An exit status says little. But an error after which the program went on was not the cause."""
    if (index := _last_error(printed)) is None:
        return error
    is_list = printed[index].endswith(":")
    ends_output = all(line[0].isspace() or (is_list and not _LOGGED.match(line)) for line in printed[index + 1 :])
    is_cause = _POINTS_BACK.search(error) or (_EXIT_STATUS in error and ends_output)
    return _statement(printed, index) if is_cause else error


def _last_error(lines: list[str]) -> int | None:
    indices = [_exception_index(lines), *(index for index, line in enumerate(lines) if _ERROR.search(line))]
    return max((index for index in indices if index is not None), default=None)


def _interruption(worker: WorkerId, log: str) -> str:
    """A scheduler knows best why it has ended a worker, and the worker itself second best."""
    with contextlib.suppress(OSError):
        is_recent = os.path.getmtime(worker.engine_log()) >= Lock(worker.file("lock")).holder().get("since", 0)
        remarks = [line for line in _lines(tail(worker.engine_log(), 20)) if _ERROR.search(line)]
        if remarks and is_recent:
            return f"Interrupted: {remarks[-1].strip()}"
    word, rest = [("", ""), *_OWN_WORDS.findall(log)][-1]
    if word == "Interrupted:":
        return f"Interrupted: {rest}"
    return "Interrupted: the worker ended without a word. A signal has killed it, or its machine went down."


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _traceback_starts(lines: list[str]) -> list[int]:
    """A SyntaxError may come without the heading. Those of an exception group's members are not counted."""
    starts = [index for index, line in enumerate(lines) if line.endswith(_TRACEBACK) and not line.startswith("    |")]
    return starts or [index for index, line in enumerate(lines[:1]) if line.startswith('  File "')]


def _exception_index(lines: list[str]) -> int | None:
    """Of the line that names the exception of the last traceback, whatever its class is called."""
    for start in _traceback_starts(lines)[-1:]:
        # What stands before each of its lines: that of an exception group, or the rank under torch.distributed.
        margin = re.match(r"(  [+|] |\[rank\d+\]: )?", lines[start])
        width = margin.end() if margin else 0
        return next((index for index in range(start + 1, len(lines)) if lines[index][width:][:1].strip()), None)
    return None


def _exception(lines: list[str]) -> str | None:
    index = _exception_index(lines)
    return None if index is None else _statement(lines, index)


def _statement(lines: list[str], index: int) -> str:
    """A line that announces a list comes with the first entry."""
    length = 2 if lines[index].endswith(":") else 1
    return " ".join(line.lstrip(" |") for line in lines[index : index + length])
