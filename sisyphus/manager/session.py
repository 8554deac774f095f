"""One run of a manager: the setup's lock, its questions, and what it says before and after the work."""

import contextlib
import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.manager import messages
from sisyphus.manager.loop import Manager
from sisyphus.settings_check import check_folder
from sisyphus.store.locks import manager_lock
from sisyphus.store.state import State

log = logging.getLogger(__name__)


@contextlib.contextmanager
def only_manager() -> Iterator[None]:
    """Hold the setup's lock, or say who does."""
    lock = manager_lock()
    check_folder(folder := os.path.dirname(lock.path))
    os.makedirs(folder, exist_ok=True)
    if not lock.acquire(user=os.environ.get("USER", ""), command=shlex.join(["sis", *sys.argv[1:]])):
        holder = lock.holder()
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(holder.get("since")))
        raise SisyphusError(
            f"Another manager holds the lock of this setup: process {holder.get('pid')} on {holder.get('host')}, "
            f"started {since} by {holder.get('user') or 'an unknown user'} as `{holder.get('command')}`. "
            "Stop it first; one manager can run several configs."
        )
    try:
        yield
    finally:
        lock.release()


def run_manager(manager: Manager, ask: bool) -> int:
    """Returns the exit status: 0 unless a job has failed, results are damaged, or a run ended short of its targets."""
    try:
        for job, status in manager.failures().items():
            log.error(messages.failure(job, status))
        for line in messages.abridged(manager.drift()):
            log.warning(line)
        if manager.has_work():
            _show_plan(manager)
            if ask and not confirmed("Start?"):
                return 0
        manager.run()
    except KeyboardInterrupt:
        log.warning("\n".join(manager.farewell()))
        return 130
    finally:
        manager.close()
    return _conclude(manager, inputs_expected=not ask)


def _show_plan(manager: Manager) -> None:
    active = [f"{status.state}: {messages.label(job)}" for job, status in manager.survey.active.items()]
    for line in messages.abridged(active):
        log.info(line)
    for line in messages.abridged(manager.damage()):
        log.warning(line)
    log.info(messages.summary(manager.survey))


def confirmed(question: str) -> bool:
    try:
        return input(f"{question} [Y/n] ").strip().lower() in ("", "y", "yes")
    except EOFError:
        raise SisyphusError("Nobody answers. `sis manager -r` starts without asking.") from None


def _conclude(manager: Manager, inputs_expected: bool) -> int:
    for text in manager.final_messages():
        encoding = sys.stdout.encoding
        print("", text.strip("\n").encode(encoding, "backslashreplace").decode(encoding), "", sep="\n", flush=True)
    survey, failures, damage = manager.survey, manager.failures(), manager.damage()
    if not (failures or damage or survey.open_targets):
        log.info(f"All done. The results are in {gs.OUTPUT_DIR}/.")
        return 0
    sections = [
        [f"{status.state}: {messages.label(job)}" for job, status in survey.active.items()],
        [f"input_missing: {path.get_path()}" for path in sorted(survey.missing_inputs)],
        damage,
    ]
    for section in sections:
        for line in messages.abridged(section):
            log.warning(line)
    if states := {status.state for status in failures.values() if not status.message}:
        log.warning(messages.advice_after_failure(states))
    if failures or survey.open_targets:
        log.warning(f"Stopped with work left: {messages.summary(survey)}.")
    only_held = survey.counts[State.HOLD] and not survey.missing_inputs
    return int(bool(failures or damage or (inputs_expected and not only_held)))
