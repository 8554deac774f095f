"""`sis web`: serves the graph of some configs, and starts afresh when they are edited."""

import contextlib
import sys
from collections.abc import Callable
from typing import NoReturn

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import ConfigExited, add_configs, load_graph
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.errors import SisyphusError, describe
from sisyphus.graph import graph
from sisyphus.interactive.running import load_job
from sisyphus.job_path import Path
from sisyphus.registry import created_jobs
from sisyphus.store.folders import job_containing
from sisyphus.targets import Callback, Target
from sisyphus.web.listener import USUAL_PORT, listen, port_number
from sisyphus.web.reloading import Reloader
from sisyphus.web.snapshot import Observer


def main(argv: list[str]) -> int:
    """Show the graph, logs and curves in a browser, live. It starts nothing.

    The graph is loaded again whenever a Python file of the configs or settings.py is saved. States are read only while
    a page is open, at most every WAIT_PERIOD_BETWEEN_CHECKS, and less often if that would take over a tenth of a core.
    On Slurm each look is one squeue; while that fails, submitted jobs show as queued.

    Examples:
      sis web setups/digits.py
      sis web --port 8123
    """
    parser = new_parser("web", main)
    add_configs(parser)
    parser.add_argument(
        "-p", "--port", type=port_number, help=f"0 takes a free one (default: {USUAL_PORT}, or else a free one)"
    )
    options = parser.parse_intermixed_args(argv)
    show(options.port, lambda: load_graph(or_last_configs(options.configs)))


def show(port: int | None, load: Callable[[], None]) -> NoReturn:
    """Serve the graph that `load` builds, until Ctrl-C."""
    from sisyphus.web.app import serve

    reloader = Reloader()
    is_first = reloader.listener is None
    listener = reloader.listener or listen(port)
    notes = []
    try:
        load()
    except Exception as error:
        if is_first and not isinstance(error, ConfigExited):
            raise
        notes.append(f"The config does not load, so jobs are missing.\n{describe(error, gs.BASE_DIR)}")
        reloader.watch(error)
    else:
        reloader.watch(None)
    if any(isinstance(target, Callback) for target in graph.targets):
        notes.append("Jobs that callbacks add are not shown here. `sis manager --http PORT` shows them.")
    observer = Observer(lambda: list(filter(None, [reloader.obstacle, *notes])))
    if is_first:
        with contextlib.redirect_stdout(sys.stderr):
            observer.snapshot()  # a mistake in the settings shows now, in the terminal
        listener.announce()
    serve(listener, observer, until=reloader.is_due)
    reloader.restart(listener)


def load_folders(folders: list[str]) -> None:
    """Make a graph of the jobs that are saved in these folders, without a config."""
    for folder in folders:
        if (job_id := job_containing(folder)) is None:
            raise SisyphusError(f"{folder} is not the folder of a job in {gs.WORK_DIR}/.")
        job = created_jobs[job_id] = load_job(folder)
        # RWTH's Sisyphus saves them under their absolute names.
        job._sis_outputs = {name.split(f"{job_id}/output/")[-1]: path for name, path in job._sis_outputs.items()}
        graph.add_target(Target(job_id, [Path("", job)]))
