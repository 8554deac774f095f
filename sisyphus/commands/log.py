"""`sis log`"""

import argparse
import collections
import contextlib
import os
import shutil
import sys
import time
from typing import IO

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs, load_graph
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.errors import SisyphusError, describe
from sisyphus.inspection.logs import Log, job_logs, open_entry
from sisyphus.inspection.lookup import JOB_HELP, find_job_id
from sisyphus.manager.messages import label_of
from sisyphus.store.folders import folder_of, job_containing
from sisyphus.store.workdir import JobFolder


def main(argv: list[str]) -> int:
    """Print a job's logs, also after they have been packed. Of a failed job, those that failed.

    File names go to the error stream. It works even while the config is broken.

    Examples:
      sis log Train
      sis log --follow Train setups/digits.py
    """
    parser = new_parser("log", main)
    parser.add_argument("job", help=JOB_HELP)
    add_configs(parser)
    parser.add_argument("-t", "--task", help="only this task, such as run, or one index of it, such as run.3")
    parser.add_argument("-a", "--all", action="store_true", help="earlier tries and the engine's logs too")
    parser.add_argument("-n", "--lines", type=_count, metavar="N", help="only the last N lines of each")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job has finished or failed")
    options = parser.parse_intermixed_args(argv)
    job_id = _find(options.job, options.configs)
    folder = folder_of(job_id)
    if options.follow:
        _follow(folder, options)
        return 0
    logs = _chosen(folder, options)
    if not logs:
        names = ", ".join(dict.fromkeys(f"{log.task}.{log.index}" for log in job_logs(folder)))
        problem = f"has no log of {options.task}, only of {names}" if names else "has no log: no task has started"
        raise SisyphusError(f"{label_of(job_id)} {problem}.")
    for log in logs:
        with open_entry(folder, log.name) as file:
            _print_heading(folder, log)
            _print_text(file, options.lines)
    return 0


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no number of lines")
    return int(text)


def _find(name: str, configs: list[str]) -> str:
    """A log is wanted most when something is broken, which may well be the config."""
    if job_containing(name) is None:
        try:
            load_graph(or_last_configs(configs))
        except Exception as error:
            cause = describe(error, gs.BASE_DIR).splitlines()[-1]
            print(f"Looking only in {gs.WORK_DIR}/, since the config does not load: {cause}", file=sys.stderr)
    return find_job_id(name)


def _chosen(folder: JobFolder, options: argparse.Namespace) -> list[Log]:
    logs = [log for log in job_logs(folder) if options.task in (None, log.task, f"{log.task}.{log.index}")]
    if options.all:
        return logs
    preferences = [("failed", "latest")] if options.follow else [("failed",), ("latest",), ("earlier", "engine")]
    return next(filter(None, ([log for log in logs if log.kind in kinds] for kinds in preferences)), [])


def _print_heading(folder: JobFolder, log: Log) -> None:
    """On the error stream, so that a pipe gets the logs alone."""
    print(f"==> {os.path.relpath(folder.file(log.name), gs.BASE_DIR)} <==", file=sys.stderr, flush=True)


def _print_text(file: IO[bytes], last_lines: int | None) -> None:
    if last_lines is None:
        shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        sys.stdout.buffer.writelines(collections.deque(file, last_lines))
    sys.stdout.buffer.flush()


def _follow(folder: JobFolder, options: argparse.Namespace) -> None:
    """Logs are opened anew each time, since an array has many, a new try replaces one, and cleanup packs them."""
    positions: dict[str, int] = {}
    shown, last_lines = None, options.lines
    while True:
        is_over = folder.is_finished() or any(name.startswith("error.") for name in folder.entries())
        earlier_tries = sorted(log.name for log in job_logs(folder) if log.kind == "earlier")
        for log in _chosen(folder, options):
            attempt = f"{log.name} after {sum(name.startswith(log.name + '.') for name in earlier_tries)} tries"
            with contextlib.suppress(FileNotFoundError), open_entry(folder, log.name) as file:
                start = positions.get(attempt, 0)
                if file.seek(0, os.SEEK_END) > start:
                    if shown != attempt:
                        _print_heading(folder, log)
                    file.seek(start)
                    _print_text(file, last_lines)
                    shown, positions[attempt] = attempt, file.tell()
        if is_over:
            return
        last_lines = None
        time.sleep(0.3)
