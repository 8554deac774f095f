"""Engines and settings of RWTH's Sisyphus that this manager lacks. Using one is answered, not passed over."""

import logging
import os
from typing import NoReturn

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError

log = logging.getLogger(__name__)

#: Any other value would give other folders or results than the user expects.
_FIXED = {
    "AUTO_SET_JOB_INIT_ATTRIBUTES": False,
    "INCLUDE_CREATOR_STATE": False,
    "JOB_FINISHED_ARCHIVE": "finished.tar.gz",
    "JOB_FINISHED_MARKER": "finished",
    "JOB_INFO": "info",
    "JOB_INPUT": "input",
    "JOB_LOG": "log",
    "JOB_LOG_ENGINE": "engine",
    "JOB_OUTPUT": "output",
    "JOB_SAVE": "job.save",
    "JOB_USE_TAGS_IN_PATH": False,
    "JOB_WORK_DIR": "work",
    "LEGACY_PATH_CONVERSION": False,
    "LEGACY_VARIABLE_CONVERSION": False,
    "RAISE_VARIABLE_NOT_SET_EXCEPTION": True,
    "TEAM_SHARE_DIR": None,
}
#: These tune machinery that does not exist here. Each stands for all names that start with it.
_WITHOUT_EFFECT = (
    "CACHE_FINISHED_RESULTS",
    "CLEAR_ERROR",
    "FILESYSTEM_CACHE_TIME",
    "GRAPH_WORKER",
    "JOB_ADD_STACKTRACE_",
    "JOB_CLEANER_",
    "JOB_CLEANUP_KEEP_INPUT",
    "MANAGER_SUBMIT_WORKER",
    "PLOGGING_",
    "SHOW_JOB_TARGETS",
    "USE_SIGNAL_HANDLERS",
    "USE_VERBOSE_TRACEBACK",
    "VIS_",
    "WAIT_PERIOD_CACHE",
    "WAIT_PERIOD_FOR_INPUTS_AVAILABLE",
    "WAIT_PERIOD_HTTP_RETRY_BIND",
    "WAIT_PERIOD_JOB_CLEANUP",
    "WAIT_PERIOD_MTIME_OF_INPUTS",
    "WAIT_PERIOD_QSTAT_PARSING",
    "WAIT_PERIOD_SSH_TIMEOUT",
)


def refuse_engine(name: str) -> NoReturn:
    raise SisyphusError(
        f"{name} is not supported. The engines are LocalEngine, SlurmEngine and EngineSelector; "
        "for another scheduler, subclass sisyphus.engines.BatchEngine."
    )


def check_settings() -> None:
    for path in gs.settings_files():
        if not os.path.isfile(path):
            log.warning(f"Warning: there is no {path}, so the default settings apply.")
    for name, fixed in _FIXED.items():
        if (value := getattr(gs, name, fixed)) != fixed:
            raise SisyphusError(f"The setting {name} = {value!r} is not supported. Remove it from settings.py.")
    if idle := [name for name in vars(gs) if name.startswith(_WITHOUT_EFFECT)]:
        log.info(f"Note: these settings have no effect here: {', '.join(sorted(idle))}.")
