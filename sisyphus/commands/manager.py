"""`sis manager`"""

import argparse
import contextlib
import os
import signal
from collections.abc import Callable, Iterator

from sisyphus import global_settings as gs
from sisyphus import job_path
from sisyphus.commands.arguments import new_parser
from sisyphus.engine import cached_engine
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.loader import config_manager, default_config
from sisyphus.manager import messages, repair
from sisyphus.manager.loop import Manager
from sisyphus.manager.session import confirmed, only_manager, run_manager
from sisyphus.retention.configs import note_configs
from sisyphus.settings_check import check_folder
from sisyphus.store.state import State
from sisyphus.unsupported import check_settings
from sisyphus.web.listener import port_number

_UNSUPPORTED_FLAGS = {
    "ui": "The manager shows a live table on a terminal.",
    "fs": "Use the links under output/ and alias/.",
}


def main(argv: list[str]) -> int:
    """Run the jobs that the configs' outputs still need.

    A terminal shows a live table with each job's last log line. A pipe or file gets that line after 10 seconds, and
    then ever more rarely, down to every 10 minutes. The exit status is 0 when all is done or the rest is on hold; 1
    when a job has failed, results are damaged or, with -r, an input is missing; and 130 after Ctrl-C.

    Examples:
      sis manager -r
      sis manager -r setups/digits.py
      sis manager -r --retry setups/digits.py
    """
    options = _parser().parse_intermixed_args(argv)
    for flag, alternative in _UNSUPPORTED_FLAGS.items():
        if getattr(options, flag):
            raise SisyphusError(f"--{flag} is not supported. {alternative}")
    configs = options.configs or [default_config()]  # first, so that nothing is written outside a setup
    check_settings()
    for setting in ("WORK_DIR", "OUTPUT_DIR", "ALIAS_DIR"):
        check_folder(os.path.join(gs.BASE_DIR, getattr(gs, setting)), setting)
    job_path.role = job_path.Role.MANAGER
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell starts background commands with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    with only_manager(), _view(options.http) as update_view:
        config_manager.always_wait = options.repair
        config_manager.load_configs(configs)
        if not graph.targets:
            raise SisyphusError(
                f"{', '.join(config_manager.loaded)} registers no output, so there is nothing to do. "
                "Call tk.register_output in it, at the top level or in a function named py."
            )
        note_configs(configs)
        engine = cached_engine()
        engine.poll()
        _prepare_folders(engine, options)
        confirm = (lambda job: confirmed(f"Submit {messages.label(job)}?")) if options.interactive else None
        manager = Manager(engine, confirm, when_idle=update_view)
        update_view()
        return run_manager(manager, ask=not options.run)


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("manager", main)
    parser.add_argument(
        "configs",
        nargs="*",
        help="files such as setups/digits.py, whose py() is called if they have one, or functions such as "
        'config.a.main or "config.a.f(1)"; '
        "by default, DEFAULT_CONFIG in settings.py",
    )

    def flag(*names: str, help: str) -> None:
        parser.add_argument(*names, action="store_true", help=help)

    flag("-r", "--run", help="start without asking")
    flag("-i", "--interactive", help="ask before each submission")
    flag("--retry", help="run failed tasks again, keeping their jobs' finished tasks and checkpoints")
    flag(
        "-co",
        "--clear_errors_once",
        help="start failed jobs afresh, with those that have read their early outputs; "
        "the folders are renamed to FOLDER.cleared.0001",
    )
    flag("-cio", "--clear_interrupts_once", help="the same for interrupted jobs that are not resumable")
    flag("-io", "--ignore_once", help="go on despite failed jobs, as the manager always does")
    flag(
        "--repair",
        help="run finished jobs again whose needed files are gone, and all that depends on a changed input; "
        "such jobs of other configs are cleared, and run with their config",
    )
    flag(
        "--accept_inputs",
        help="keep the results of jobs whose input files have changed; for another setup's job, this is noted in log/",
    )
    flag("--ui", help=argparse.SUPPRESS)
    parser.add_argument("--http", type=port_number, metavar="PORT", help="serve the view of `sis web` meanwhile")
    parser.add_argument("--fs", help=argparse.SUPPRESS)
    return parser


@contextlib.contextmanager
def _view(port: int | None) -> Iterator[Callable[[], None]]:
    """Gives the function that has the view show the graph as it is by then."""
    if port is None:
        yield lambda: None
    else:
        from sisyphus.web.companion import Companion

        with contextlib.closing(Companion(port)) as companion:
            yield companion.catch_up


def _prepare_folders(engine: EngineBase, options: argparse.Namespace) -> None:
    """Flags apply to the jobs of callbacks too. They come first, so that no callback reads an outdated result."""
    clears = options.clear_errors_once or options.clear_interrupts_once
    if clears or options.accept_inputs or options.repair or options.retry:
        _apply_flags(engine, options)
        while repair.extend_graph(engine):
            _apply_flags(engine, options)


def _apply_flags(engine: EngineBase, options: argparse.Namespace) -> None:
    if options.accept_inputs:
        repair.accept_inputs(engine)
    if options.repair:
        repair.repair(engine)
    if options.clear_errors_once:
        repair.clear_failed(engine, {State.ERROR, State.RETRY_ERROR})
    if options.clear_interrupts_once:
        repair.clear_failed(engine, {State.INTERRUPTED_NOT_RESUMABLE})
    if options.retry:
        repair.retry_failed(engine)
