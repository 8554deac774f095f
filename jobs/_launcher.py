"""Starting the runtime from a worker.

A worker's environment is cleared and set to one thread, so the interpreter, the import roots, the thread count and
the kernel caches are all set here.
"""

import os
import shlex
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence

from jobs import _forking
from sisyphus import gs

_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# Read as a worker loads its job, which is before it clears its environment and leaves the setup folder.
_PYTHON_PATH = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_INTERRUPTED = (os.EX_TEMPFAIL, -signal.SIGTERM, -signal.SIGKILL, 128 + signal.SIGKILL)


class JobError(Exception):
    """A job cannot go on, for a reason that its log already explains or that the message gives."""

    user_error = True


def interpreter() -> str:
    return getattr(gs, "RUNTIME_PYTHON", None) or sys.executable


def import_paths() -> list[str]:
    """The folders from which the manager imports recipes, so that a `Ref` finds the same modules."""
    folders = [entry if entry.endswith("/") else os.path.dirname(entry) for entry in gs.IMPORT_PATHS]
    return list(dict.fromkeys(os.path.normpath(os.path.join(gs.BASE_DIR, folder)) for folder in ["", *folders]))


def task_import_paths() -> list[str]:
    """With those that the manager has from PYTHONPATH. A task searches all after its interpreter's own."""
    return list(dict.fromkeys([*import_paths(), *_PYTHON_PATH]))


def environment(threads: int) -> dict[str, str]:
    env = dict(os.environ)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    env.update(dict.fromkeys(_THREAD_VARIABLES, str(max(1, min(threads, cores)))))
    is_checkout = sysconfig.get_path("purelib") != _PACKAGE_ROOT
    if is_checkout and not _finds_our_runtime():  # only then, since the checkout's recipe/ can hide the setup's
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [gs.BASE_DIR, _PACKAGE_ROOT, env.get("PYTHONPATH")]))
    cache = getattr(gs, "KERNEL_CACHE_DIR", None) or os.path.expanduser("~/.cache/merope")
    env.setdefault("NUMBA_CACHE_DIR", os.path.join(gs.BASE_DIR, cache, "numba"))
    env.setdefault("TRITON_CACHE_DIR", os.path.join(gs.BASE_DIR, cache, "triton"))
    env.update(PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    return env


def _finds_our_runtime() -> bool:
    """Whether the interpreter imports the runtime that lies beside this package without being told where."""
    question = "import importlib.util; print(importlib.util.find_spec('runtime').origin, end='')"
    answer = subprocess.run([interpreter(), "-c", question], stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(answer.stdout) == os.path.join(_PACKAGE_ROOT, "runtime", "__init__.py")


def launch(config_file: str, threads: int, preload: Sequence[str] = ()) -> None:
    """Run a config, as `merope run` would. Where it can, its process starts with the libraries `preload` imported."""
    print(f"$ merope run {shlex.quote(config_file)}", flush=True)
    arguments, env = ["run", config_file], environment(threads)
    command = [interpreter(), "-m", "runtime", *arguments]
    status = None
    if preload and not getattr(gs, "RUNTIME_PYTHON", None):  # which may be a script that enters a container
        status = _forking.run(arguments, env, preload)
    if status is None:
        status = subprocess.run(command, env=env, stdin=subprocess.DEVNULL).returncode
    if status in _INTERRUPTED:  # the worker takes this error for an interruption, and the task is resumed
        raise subprocess.CalledProcessError(128 - status if status < 0 else status, command)
    if status < 0:
        raise JobError(f"The runtime was ended by the signal {signal.Signals(-status).name}.")
    if status:
        raise JobError(f"The runtime failed with status {status}; the cause is above.")
