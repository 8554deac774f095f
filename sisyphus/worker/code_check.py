"""Keeps a job that has waited from running edited code under an id that this code would not give it."""

import os
import sys
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.identity import id_by_present_code
from sisyphus.job import Job
from sisyphus.worker.asking import AskFailed, ask_sis
from sisyphus.worker.sources import class_files, named_files


class OutdatedJob(SisyphusError):
    """No fault of the job's: a manager whose graph has it runs it again unasked."""


def check_code(job: Job) -> None:
    """Loading the configs takes time, so they are only asked after an edit that concerns the job."""
    read_at = job._sis_folder().code_read_at()
    edited = _edited_since(read_at, [*class_files(type(job)), *named_files(job)])
    if not edited and (edited_elsewhere := _edited_since(read_at, _imported_files())):
        edited = edited_elsewhere if id_by_present_code(job) != job.job_id() else []
    if not edited:
        return
    cause = f"{edited[0]} was edited while {job.job_id()} waited"
    try:
        is_built = ask_sis("job", job.job_id())
    except AskFailed as error:
        raise OutdatedJob(f"{error}\n{cause}, and the configs fail to load. Start the manager again.") from None
    if not is_built:
        raise OutdatedJob(f"{cause}, and no config gives the job this id any more. Start the manager again.")


def _edited_since(moment: float, files: Iterable[str]) -> list[str]:
    """By the time of the last change of status, which restoring an old file also sets."""
    paths = {name: os.path.join(gs.BASE_DIR, name) for name in files}
    return [name for name, path in paths.items() if os.path.exists(path) and os.path.getctime(path) >= moment]


def _imported_files() -> list[str]:
    """Those that an id can depend on: the standard library and this package never change one."""
    fixed = {*sys.stdlib_module_names, "sisyphus", "psutil"}
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] not in fixed]
    files = [getattr(module, "__dict__", {}).get("__file__") for module in modules]
    return [file for file in files if isinstance(file, str)]
