"""The settings, known to recipes as `gs`.

This file holds the defaults. `settings.py` in the setup folder is executed inside this module, so it sees them and
may add any name. After it, each environment variable `SIS_X` sets `X`. `SIS_GLOBAL_SETTINGS_FILE` names other files
than `settings.py`, separated by colons.
"""

import ast
import os
import sys  # noqa: F401  (a settings file may use it without an import)
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sisyphus.hash import short_hash
from sisyphus.machine import THIS_SIS as _THIS_SIS
from sisyphus.machine import is_on_network
from sisyphus.settings_check import check_types as _check_types

if TYPE_CHECKING:
    from sisyphus.job import Job
    from sisyphus.task import Task

# The setup folder

BASE_DIR = os.getcwd()
"""The setup folder: where `sis` was started. Other folders are relative to it."""
WORK_DIR = "work"
"""Holds the folder of each job. It may be a link to another disk."""
ALIAS_DIR = "alias"
"""Holds the links that `Job.add_alias` makes."""
OUTPUT_DIR = "output"
"""Holds the links that `tk.register_output` makes, and the files of `tk.register_report`."""
FINISHED_LOG = "log/finished.log"
"""Gets a line whenever a registered output is linked."""
ALIAS_AND_OUTPUT_SUBDIR = ""
"""Put between `output/` or `alias/` and the name. Configs assign it while they build the graph."""
IMPORT_PATHS = ["config", "recipe", "recipe/"]
"""Where configs and recipes are imported from. An entry `x/` exposes the modules in `x`, after `sys.path`.
An entry `x` exposes the package `x`, before `sys.path`."""
DEFAULT_CONFIG: str | None = None
"""What a bare `sis manager` loads. None means `CONFIG_FILE_DEFAULT` if that exists, else `CONFIG_FUNCTION_DEFAULT`.
If it is set, the other commands default to the configs of the last manager."""
CONFIG_FILE_DEFAULT = "config.py"
"""The file that is loaded without `DEFAULT_CONFIG`."""
CONFIG_FUNCTION_DEFAULT = "config.main"
"""The function that is called without `DEFAULT_CONFIG` and without that file."""
CONFIG_PREFIX = "config"
"""The package of the configs. By it, `sis why` tells a config's name from a job's."""
RECIPE_PREFIX = "recipe"
"""The package of the recipes. It is left out of job ids, so changing it renames jobs."""
TMP_PREFIX = os.path.join(os.environ.get("TMPDIR", "/tmp"), "sis_")
"""The start of the names that `tk.mktemp` gives."""
SIS_HASH: Callable[[Any], str] = short_hash
"""Turns a job's arguments into the hash in its id. Changing it renames every job."""

# Names inside a job's folder, for recipes to read

JOB_OUTPUT = "output"
"""A job's results. This and the other names in a job's folder are fixed: recipes may only read them."""
JOB_INPUT = "input"
"""The folder of links to the jobs that a job reads from. Fixed."""
JOB_WORK_DIR = "work"
"""The current directory of a job's tasks. Fixed."""
JOB_LOG = "log"
"""The start of the names of a job's logs. Fixed."""
JOB_LOG_ENGINE = "engine"
"""The folder with the scheduler's output. Fixed."""
JOB_SAVE = "job.save"
"""The job as a gzipped pickle, for its workers. Fixed."""
JOB_INFO = "info"
"""The job's arguments as text. Fixed."""
JOB_FINISHED_MARKER = "finished"
"""Marks a finished job. Fixed."""
JOB_FINISHED_ARCHIVE = "finished.tar.gz"
"""The logs and markers of a finished job after cleanup. Fixed."""

# The manager

SLURM: bool | dict[str, Any] | None = None
"""True, or a dict with arguments of `SlurmEngine`, sends all but mini tasks to Slurm. Otherwise, define `engine`."""
MAX_SUBMIT_RETRIES = 3
"""How often an interrupted task is submitted again without its job's `completed_fraction` growing."""
JOB_AUTO_CLEANUP = True
"""Once a job has finished, delete the `work/` in its folder and pack its logs into `finished.tar.gz`."""
JOB_CLEANUP_KEEP_WORK = False
"""Have cleanup pack a job's `work/` into that archive instead of deleting it."""
JOB_DEFAULT_KEEP_VALUE = 50
"""The keep value of jobs that set none, for `tk.cleaner.cleanup_keep_value`."""
PRINT_ERROR_LINES = 40
"""Lines shown from the end of a failed task's log."""
WAIT_PERIOD_JOB_FS_SYNC: float = 60 if is_on_network(WORK_DIR) else 0
"""Seconds that a file written on one machine may take to appear on another: 60 on NFS, Lustre, GPFS and the like,
and 0 on a local disk. Set it yourself if the manager runs on the file server."""
WAIT_PERIOD_BETWEEN_CHECKS: float = 15 if WAIT_PERIOD_JOB_FS_SYNC else 1
"""Seconds between polls of a scheduler's queue and of missing inputs: 15 on a network file system, else 1.
Local workers report at once."""

# Workers

SIS_COMMAND = list(_THIS_SIS)
"""The command that workers are started with. By default, the manager's interpreter and its copy of this package."""
TASK_INPUTS_MUST_BE_AVAILABLE = True
"""Refuse to start a task whose input files do not exist."""
CLEANUP_ENVIRONMENT = True
"""Give tasks only the variables of `DEFAULT_ENVIRONMENT_KEEP` and `DEFAULT_ENVIRONMENT_SET`."""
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
"""The variables that tasks inherit. The `settings.py` of a new setup adds nearly all of the manager's."""
DEFAULT_ENVIRONMENT_SET: dict[str, Any] = {
    "LANG": "en_US.UTF-8",
    "MKL_NUM_THREADS": 1,
    "OMP_NUM_THREADS": 1,
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "SHELL": "/bin/bash",
}
"""The variables that are set for tasks. The worker expands `$NAME` in their values.
What a config adds or changes here applies to the jobs that it creates afterwards."""

# Hooks

engine: Callable[[], Any]  # the package assigns the default before it reads settings.py
"""Returns the engine that runs tasks: a `LocalEngine`, `SlurmEngine`, `EngineSelector` or your own `BatchEngine`.
By default this machine, or the cluster of the setting `SLURM`."""


def worker_wrapper(job: "Job", task_name: str, call: list[str]) -> list[str]:
    """The command that starts a worker: put a container in front of `call`, for example.

    A wrapper must `exec` the call, or forward signals to it.
    A config may assign it. Each job keeps the one that was set when it was created, unless that is this default.
    """
    return call


def update_engine_rqmt(last_rqmt: dict[str, Any], last_usage: dict[str, Any]) -> dict[str, Any]:
    """The requirements for the next attempt of an interrupted task.

    Time doubles if under 0.1 hours remained, and memory if under 0.25 GiB remained or a process was killed for it.
    A task that paused before its time limit keeps both. Raised amounts stay until the recipe's amount changes.
    """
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
