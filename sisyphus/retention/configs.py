"""All configs of the setup: those that a manager has run, the default, and the files that look like one."""

import concurrent.futures
import contextlib
import glob
import json
import os
import re
import shlex

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.files import write_atomically
from sisyphus.loader import config_manager, default_config, parse_config
from sisyphus.progress import with_progress
from sisyphus.retention.needs import Needs
from sisyphus.store.folders import folder_of
from sisyphus.worker.asking import AskFailed, ask_sis

_PLACES = ("*.py", "config/**/*.py", "setups/**/*.py")
_SIGN_OF_A_CONFIG = re.compile(rb"^(async +)?def +py *\(|\bregister_(output|report|callback) *\(", re.MULTILINE)
_LOADED_AT_ONCE = 4


def note_configs(configs: list[str]) -> None:
    """A manager is about to run these."""
    earlier = [group for group in configs_that_ran() if not set(group) <= set(configs)]
    with contextlib.suppress(OSError):  # a full disk must not keep the manager from saying so
        write_atomically(_record(), json.dumps({"version": 1, "configs": configs, "earlier": earlier}))


def configs_that_ran() -> list[list[str]]:
    """Those of each manager, the latest first. A record that cannot be opened is an error."""
    try:
        with open(_record(), "rb") as file:
            record = json.load(file)
        return [record["configs"], *record.get("earlier", [])]
    except (FileNotFoundError, ValueError, KeyError):
        return []


def all_configs() -> list[list[str]]:
    """In groups that are loaded together. Some may be gone."""
    groups = []
    covered: set[str] = set()
    for group in [*configs_that_ran(), *([config] for config in [*_default(), *_config_files()])]:
        if not _identities(group) <= covered:
            groups.append(group)
            covered |= _identities(group)
    return groups


def needs_of_other_configs() -> list[Needs]:
    """Of all but the loaded ones, as they are now. Each is loaded in its own process, as its manager would load it."""
    loaded = _identities(config_manager.loaded)
    groups = [group for group in all_configs() if not _identities(group) <= loaded]
    with concurrent.futures.ThreadPoolExecutor(_LOADED_AT_ONCE) as pool:
        answers = pool.map(_needs_of, groups)
        return [next(answers) for _ in with_progress(groups, "Loading the other configs")]


def _needs_of(configs: list[str]) -> Needs:
    try:
        needs = Needs.from_json(ask_sis("graph", *configs))
    except AskFailed as error:
        raise SisyphusError(
            f"Nothing is removed, because {shlex.join(configs)} cannot be loaded, and may need it:\n{error}\n"
            "Correct that config, or delete it if its work may go."
        ) from None
    if configs not in configs_that_ran() and not any(folder_of(job_id).entries() for job_id in needs.job_ids()):
        needs.undecided = []  # a template that nobody has started
    return needs


def _identities(configs: list[str]) -> set[str]:
    """The same however a config is spelled."""
    identities = set()
    for config in configs:
        with contextlib.suppress(SisyphusError):  # its name is from before the setup was moved
            identities.add(repr(parse_config(config)))
    return identities


def _default() -> list[str]:
    with contextlib.suppress(SisyphusError):
        return [default_config()]
    return []


def _config_files() -> list[str]:
    known = [*config_manager.loaded, *_default(), *(config for group in configs_that_ran() for config in group)]
    folders = sorted({os.path.dirname(config) for config in known if config.endswith(".py")} - {"."})
    places = [*_PLACES, *(os.path.join(glob.escape(folder), "*.py") for folder in folders)]
    names = [name for place in places for name in sorted(glob.glob(place, root_dir=gs.BASE_DIR, recursive=True))]
    return [name for name in dict.fromkeys(names) if _looks_like_config(os.path.join(gs.BASE_DIR, name))]


def _looks_like_config(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(_SIGN_OF_A_CONFIG.search(file.read()))


def _record() -> str:
    return os.path.join(gs.BASE_DIR, "log", "manager.json")
