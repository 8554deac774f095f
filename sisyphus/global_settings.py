"""The settings, known to recipes as `gs`.

This file holds the defaults. `settings.py` in the setup folder is executed inside this module, so it sees them and
may add any name. After it, each environment variable SIS_X sets X.
"""

import ast
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sisyphus.hash import short_hash
from sisyphus.machine import is_on_network
from sisyphus.settings_check import check_types as _check_types

if TYPE_CHECKING:
    from sisyphus.job import Job
    from sisyphus.task import Task

# The setup folder

BASE_DIR = os.getcwd()
WORK_DIR = "work"
ALIAS_DIR = "alias"
OUTPUT_DIR = "output"
FINISHED_LOG = "log/finished.log"
#: Put between `output/` or `alias/` and the name. Configs assign it while they build the graph.
ALIAS_AND_OUTPUT_SUBDIR = ""
#: An entry that ends in "/" exposes the modules inside it; any other exposes the package that it names.
IMPORT_PATHS = ["config", "recipe", "recipe/"]
#: What a bare `sis manager` loads. None means CONFIG_FILE_DEFAULT if that exists, else CONFIG_FUNCTION_DEFAULT.
DEFAULT_CONFIG: str | None = None
CONFIG_FILE_DEFAULT = "config.py"
CONFIG_FUNCTION_DEFAULT = "config.main"
CONFIG_PREFIX = "config"
RECIPE_PREFIX = "recipe"
TMP_PREFIX = os.path.join(os.environ.get("TMPDIR", "/tmp"), "sis_")
SIS_HASH: Callable[[Any], str] = short_hash

# Names inside a job's folder, for recipes to read

JOB_OUTPUT = "output"
JOB_INPUT = "input"
JOB_WORK_DIR = "work"
JOB_LOG = "log"
JOB_LOG_ENGINE = "engine"
JOB_SAVE = "job.save"
JOB_INFO = "info"
JOB_FINISHED_MARKER = "finished"
JOB_FINISHED_ARCHIVE = "finished.tar.gz"

# The manager

#: True, or the arguments of SlurmEngine, sends all but mini tasks to Slurm. For anything else, define `engine`.
SLURM: bool | dict[str, Any] | None = None
#: How often an interrupted task is submitted again without its `completed_fraction` growing.
MAX_SUBMIT_RETRIES = 3
#: Once a job has finished, delete its `work/` and pack its logs into `finished.tar.gz`.
JOB_AUTO_CLEANUP = True
JOB_CLEANUP_KEEP_WORK = False
JOB_DEFAULT_KEEP_VALUE = 50
#: Lines shown from the end of a failed task's log.
PRINT_ERROR_LINES = 40
#: Seconds that a file written on one machine may take to appear on another.
WAIT_PERIOD_JOB_FS_SYNC: float = 60 if is_on_network(WORK_DIR) else 0
#: Seconds between looks at a scheduler's queue, and at whatever else cannot announce its changes.
WAIT_PERIOD_BETWEEN_CHECKS: float = 15 if WAIT_PERIOD_JOB_FS_SYNC else 1

# Workers

#: Starts this very copy of the package, whatever else the interpreter could import under its name.
SIS_COMMAND = [sys.executable, os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py")]
#: Refuse to start a task whose input files do not exist.
TASK_INPUTS_MUST_BE_AVAILABLE = True
CLEANUP_ENVIRONMENT = True
DEFAULT_ENVIRONMENT_KEEP = {
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "PWD",
    "SGE_STDERR_PATH",
    "SGE_TASK_ID",
    "TMP",
    "TMPDIR",
    "USER",
}
DEFAULT_ENVIRONMENT_SET: dict[str, Any] = {
    "LANG": "en_US.UTF-8",
    "MKL_NUM_THREADS": 1,
    "OMP_NUM_THREADS": 1,
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "SHELL": "/bin/bash",
}

# Hooks

#: Where tasks run. The package sets it to `sisyphus.engine.default_engine` before it reads settings.py.
engine: Callable[[], Any]


def worker_wrapper(job: "Job", task_name: str, call: list[str]) -> list[str]:
    """The command that starts a worker: put a container in front of `call`, for example.

    A config may assign it. Each job keeps the one that was set when it was created, unless that is this default.
    """
    return call


def update_engine_rqmt(last_rqmt: dict[str, Any], last_usage: dict[str, Any]) -> dict[str, Any]:
    """The requirements for the next attempt of an interrupted task: twice of whatever ran out."""
    rqmt = dict(last_rqmt)
    if last_usage.get("paused"):  # it has saved its progress in time, and can go on like this
        return rqmt
    if "time" in rqmt and rqmt["time"] - last_usage.get("used_time", 0) < 0.1:
        rqmt["time"] *= 2
    peak_memory = last_usage.get("max", {}).get("rss", 0)
    if "mem" in rqmt and (last_usage.get("out_of_memory") or rqmt["mem"] - peak_memory < 0.25):
        rqmt["mem"] *= 2
    return rqmt


def check_engine_limits(current_rqmt: dict[str, Any], task: "Task") -> dict[str, Any]:
    """The last word on a task's requirements: cap them, or choose a partition."""
    return current_rqmt


def file_caching(path: str) -> str:
    """A copy of `path` that is quicker to read. Workers call this for paths made with `cached=True`."""
    return path


def on_job_failure(job: "Job") -> None:
    """Called in the manager when a job has failed."""


def on_job_finished(job: "Job") -> None:
    """Called in the manager when a job has finished."""


# Loading. A settings file may rebind any global name here, even `os`.


#: By these, a job finds out what a config has set before creating it.
_no_wrapper = worker_wrapper
_environment_of_settings: dict[str, Any] = {}


def settings_files() -> list[str]:
    names = os.environ.get("SIS_GLOBAL_SETTINGS_FILE", "settings.py")
    return [os.path.join(BASE_DIR, name) for name in names.split(":") if name]


def load_settings() -> None:
    defaults, overrides = dict(globals()), _environment_overrides()
    for path in list(filter(os.path.isfile, settings_files())):
        with open(path, "rb") as file:
            exec(compile(file.read(), path, "exec"), globals())
    globals().update(overrides)
    _check_types(defaults, globals())
    _environment_of_settings.update(DEFAULT_ENVIRONMENT_SET)


def _environment_overrides() -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if variable == "SIS_IMPORT_PATHS":
            overrides["IMPORT_PATHS"] = text.split(":")
        elif variable.startswith("SIS_"):
            overrides[variable.removeprefix("SIS_")] = _literal_or_text(text)
    return overrides


def _literal_or_text(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def __getattr__(name: str) -> Any:
    if name.startswith("STATE_"):
        return name.removeprefix("STATE_").lower()
    raise AttributeError(f"There is no setting {name}. Define it in settings.py, or set SIS_{name}.")
