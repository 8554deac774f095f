"""What a setup still needs of a training's checkpoints. `sis` has the one rule for that, and is asked."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from runtime.errors import MeropeError
from runtime.formats.text import FilePath
from runtime.specs.configs.training import CleanupConfig, TrainConfig

_JOB_FOLDER = re.compile(r"\w+\.[\w.-]+")
_SIGNS_OF_A_SETUP = ("settings.py", "log/manager.lock")
#: By its file, since the name `sisyphus` may stand for RWTH's package.
_SIS = Path(__file__).parents[2] / "sisyphus" / "__main__.py"


class Claim(NamedTuple):
    name: str
    """A file, a folder, or the start of a file's name."""
    reader: str
    is_open: bool
    """Whether the reader has yet to run."""
    part: Any
    """Of a folder, the reader needs all, or with `{"best": n, "key": key}` only the best n epochs by that score."""


class Claims(NamedTuple):
    claims: Sequence[Claim] = ()
    is_built: bool = True
    """False if the training is a job that none of the setup's configs has."""


def for_own_setup(config: TrainConfig | CleanupConfig, config_file: FilePath) -> TrainConfig | CleanupConfig:
    """A job's config has absolute names, so that its copy names the files of the original. Those are not its own."""
    file = _as_typed(config_file)
    own = _job_folder(file)
    if own and isinstance(config, CleanupConfig):
        keys = ("model", "learning_rate_file", "provenance")
        config = config.replace(**{key: _inside(own, getattr(config, key)) for key in keys if getattr(config, key)})
    setup = config.setup or _setup_around(file) or _setup_around(_as_typed("file"))
    return config.replace(setup=str(setup)) if setup else config


def ask_claims(models: Path, setup: FilePath | None, timeout: float | None = None) -> Claims:
    """There are none on a folder outside any job. Raises if the setup is not the owner, or cannot tell."""
    job = _job_folder(_as_typed(models)) or _job_folder(models.resolve())
    if job is None:
        return Claims()
    if not (setup := setup or _setup_around(job)):
        raise MeropeError(f"Nothing is removed, because the setup of {job} is unknown. Name it as `++setup DIR`.")
    command = [sys.executable, str(_SIS), "needs", "files", str(models.absolute())]
    try:
        done = subprocess.run(command, cwd=setup, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise MeropeError(f"Nothing is removed, because the configs of {setup} take too long to load.") from None
    if done.returncode:
        raise MeropeError(os.fsdecode(done.stderr).strip().replace("sis: ", "", 1) or "`sis needs` was interrupted.")
    answer = json.loads(done.stdout)
    return Claims([Claim(**claim) for claim in answer["claims"]], answer["is_built"])


def _as_typed(name: FilePath) -> Path:
    """Absolute, by way of the links through which the shell came here: a work folder often is one to another disk."""
    shown = Path(os.environ.get("PWD", "."))
    here = shown if shown.is_absolute() and shown.is_dir() and shown.samefile(".") else Path.cwd()
    typed = Path(os.path.normpath(here / name))
    return typed if typed.resolve() == Path(name).resolve() else Path(name).resolve()


def _job_folder(path: Path) -> Path | None:
    """Also through an alias, which has another name than the job."""
    folders = (folder for folder in (path, *path.parents) if (folder / "info").is_file())
    return next((folder for folder in folders if _JOB_FOLDER.fullmatch(folder.resolve().name)), None)


def _setup_around(path: Path) -> Path | None:
    marked = [folder for folder in path.parents if any((folder / sign).exists() for sign in _SIGNS_OF_A_SETUP)]
    above_work = [folder.parent for folder in path.parents if folder.name == "work"] if _job_folder(path) else []
    return next(iter(marked + above_work), None)


def _inside(job: Path, name: FilePath) -> str:
    """The name as it is in this folder, if it leads into any folder of the same job."""
    _, found, rest = os.fspath(name).partition(f"/{job.resolve().name}/")
    return str(job / rest) if found else os.fspath(name)
