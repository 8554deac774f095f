"""How `sis web` follows edits. A process cannot forget a graph, so a new one takes over its port and token."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Iterable
from typing import NoReturn

from sisyphus import global_settings as gs
from sisyphus.errors import is_users_file
from sisyphus.machine import THIS_SIS
from sisyphus.web.listener import Listener

#: Unlike the arguments, the environment is hidden from other users.
_HANDOVER = "SISYPHUS_WEB_HANDOVER"


class Reloader:
    """Create it before the graph is loaded, and call `watch` afterwards."""

    def __init__(self) -> None:
        #: That of the process before, if there was one.
        self.listener: Listener | None = None
        #: Why the edits so far could not be taken over.
        self.obstacle = ""
        self._is_second_try = self._was_saved_meanwhile = False
        self._began = time.time_ns()
        self._as_loaded: dict[str, int | None] = {}
        self._folders: set[str] = set()
        self._known_modules: set[str] = set()
        sys.dont_write_bytecode = True  # compiled within a second of a save, it would hide a second save in that second
        if _HANDOVER in os.environ:
            descriptor, token, is_second_try, began = os.environ.pop(_HANDOVER).split()
            os.set_inheritable(int(descriptor), False)
            self.listener = Listener(socket.socket(fileno=int(descriptor)), token)
            self._is_second_try, self._began = is_second_try == "True", int(began)  # the settings have been read since

    def watch(self, error: Exception | None) -> None:
        """`error` has stopped the loading. The modules that it went through are not in `sys.modules`."""
        names = [vars(module) for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
        loaded = [each.get("__file__") for each in names]
        if error:
            loaded += [
                getattr(error, "filename", None),
                *(f.filename for f in traceback.extract_tb(error.__traceback__)),
            ]
        roots = _import_roots()
        files = _users(loaded, roots)
        packages = [folder for each in names if each.get("__package__") for folder in _folders_of(each.get("__path__"))]
        self._folders = {*roots, *_users(packages, roots), *map(os.path.dirname, files)}
        self._known_modules = self._modules()
        if error:  # any of them may be the cause
            files += [name for name in self._known_modules if name.endswith(".py")]
        self._as_loaded = {file: _saved_at(file) for file in [*files, *gs.settings_files()]}
        # Such a file may have been read too early. But a config that writes a module must not load for ever.
        self._was_saved_meanwhile = not self._is_second_try and any(
            self._began <= (saved or 0) <= time.time_ns() for saved in self._as_loaded.values()
        )

    def is_due(self) -> bool:
        """Not for a file that is absent: editors and git remove one before they write it."""
        edited = {file: now for file, then in self._as_loaded.items() if (now := _saved_at(file)) not in (None, then)}
        added = self._modules() - self._known_modules
        if not (edited or added or (self._was_saved_meanwhile and not self.obstacle)):
            return False
        self.obstacle = _trouble_with_settings()
        self._as_loaded |= edited | {name: _saved_at(name) for name in added if name.endswith(".py")}
        self._known_modules |= added
        return not self.obstacle

    def restart(self, listener: Listener) -> NoReturn:
        """Requests wait at the socket until the new process has loaded its graph."""
        print("The code was edited; loading it again.", file=sys.stderr, flush=True)
        listener.socket.set_inheritable(True)
        os.chdir(gs.BASE_DIR)
        words = listener.socket.fileno(), listener.token, self._was_saved_meanwhile, time.time_ns()
        handover = {_HANDOVER: " ".join(map(str, words))}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | handover)

    def _modules(self) -> set[str]:
        """All that could be imported from the folders in use. A new one may be just what a config has missed."""
        not_code = {"__pycache__", "log", gs.WORK_DIR, gs.OUTPUT_DIR, gs.ALIAS_DIR}
        found = set()
        for folder in self._folders:
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    is_module = entry.name.endswith(".py") and not entry.name.startswith(".")
                    if is_module or (entry.name.isidentifier() and entry.name not in not_code and entry.is_dir()):
                        found.add(entry.path)
        return found


def _trouble_with_settings() -> str:
    """They are read while the package is imported, where a mistake would end the successor before it could serve."""
    python, main = THIS_SIS
    trial = subprocess.run(
        [python, "-B", main, "web", "--help"],
        cwd=gs.BASE_DIR,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if trial.returncode == 0 and "sis web" in trial.stdout:
        return ""
    cause = trial.stderr.strip().removeprefix("sis: ") or "They call exit()."
    return f"The settings do not load, so this is the graph from before the edit.\n{cause}"


def _import_roots() -> list[str]:
    return [os.path.normpath(os.path.join(gs.BASE_DIR, entry)) for entry in ("", "setups", *gs.IMPORT_PATHS)]


def _users(paths: Iterable[object], roots: list[str]) -> list[str]:
    names = [os.path.normpath(path) for path in paths if isinstance(path, str)]
    return [name for name in names if any(is_users_file(name + os.sep, root) for root in roots)]


def _folders_of(package_path: object) -> list[str]:
    """That of a package without `__init__.py` is computed, which fails once its parent is gone."""
    with contextlib.suppress(TypeError, KeyError):
        return list(package_path)  # type: ignore[call-overload]
    return []


def _saved_at(file: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(file).st_mtime_ns
    return None
