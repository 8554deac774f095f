"""`sis web`: serves the graph of some configs, and starts afresh when they are edited."""

import contextlib
import os
import socket
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import NoReturn

from sisyphus import global_settings as gs
from sisyphus.arguments import new_parser
from sisyphus.errors import SisyphusError, describe, is_users_file
from sisyphus.graph import graph
from sisyphus.identity import created_jobs
from sisyphus.inspection.commands.common import add_configs, load_graph
from sisyphus.inspection.folders import job_containing
from sisyphus.inspection.running import load_job
from sisyphus.job_path import Path
from sisyphus.targets import Callback, Target
from sisyphus.web.listener import USUAL_PORT, Listener, listen, port_number
from sisyphus.web.snapshot import Observer

#: Takes the socket and the token across a restart. Unlike the arguments, the environment is hidden from other users.
_HANDOVER = "SISYPHUS_WEB_LISTENER"


def main(argv: list[str]) -> int:
    """Show the graph, logs and curves in a browser, live. It starts nothing.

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
    show(options.port, lambda: load_graph(options.configs))


def show(port: int | None, load: Callable[[], None]) -> NoReturn:
    """Serve the graph that `load` builds, until Ctrl-C."""
    from sisyphus.web.app import serve

    inherited = _inherited_listener()
    listener = inherited or listen(port)
    notes, culprits = [], []
    try:
        load()
    except Exception as error:
        if not inherited:
            raise
        notes.append(
            f"The config does not load since it was edited, so jobs are missing.\n{describe(error, gs.BASE_DIR)}"
        )
        culprits = _files_behind(error)
    if any(isinstance(target, Callback) for target in graph.targets):
        notes.append("Jobs that callbacks add are not shown here. `sis manager --http PORT` shows them.")
    loaded = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    sources = [file for file in [*loaded, *culprits] if isinstance(file, str) and is_users_file(file, gs.BASE_DIR)]
    as_loaded = _modification_times(sources)
    observer = Observer(notes)
    if not inherited:
        with contextlib.redirect_stdout(sys.stderr):
            observer.snapshot()  # a mistake in the settings shows now, in the terminal
        listener.announce()
    serve(listener, observer, until=lambda: _modification_times(sources) != as_loaded)
    _restart(listener)


def load_folders(folders: list[str]) -> None:
    """Make a graph of the jobs that are saved in these folders, without a config."""
    for folder in folders:
        if (job_id := job_containing(folder)) is None:
            raise SisyphusError(f"{folder} is not the folder of a job in {gs.WORK_DIR}/.")
        job = created_jobs[job_id] = load_job(folder)
        # RWTH's Sisyphus saves them under their absolute names.
        job._sis_outputs = {name.split(f"{job_id}/output/")[-1]: path for name, path in job._sis_outputs.items()}
        graph.add_target(Target(job_id, [Path("", job)]))


def _files_behind(error: Exception) -> list[str | None]:
    """Modules that failed to import are not in `sys.modules`."""
    return [getattr(error, "filename", None), *(frame.filename for frame in traceback.extract_tb(error.__traceback__))]


def _modification_times(files: Iterable[str]) -> dict[str, int]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = os.stat(file).st_mtime_ns
    return times


def _restart(listener: Listener) -> NoReturn:
    """A process cannot forget a graph. Requests wait at the socket until the new one has loaded its own."""
    print("The code was edited; loading it again.", file=sys.stderr, flush=True)
    listener.socket.set_inheritable(True)
    os.chdir(gs.BASE_DIR)
    handover = {_HANDOVER: f"{listener.socket.fileno()} {listener.token}"}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | handover)


def _inherited_listener() -> Listener | None:
    if _HANDOVER not in os.environ:
        return None
    descriptor, token = os.environ.pop(_HANDOVER).split()
    os.set_inheritable(int(descriptor), False)
    return Listener(socket.socket(fileno=int(descriptor)), token)
