"""Packages of jobs that the launcher imports once, so that its workers need not.

A package asks for it with `__sis_preload__ = True`. It must be pure Python, and read no setting as it is imported.
"""

import contextlib
import importlib
import importlib.util
import os
import sys
import time


def preloadable() -> dict[str, str]:
    """The file of each such package that this process has imported."""
    namespaces = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
    return {name: names["__file__"] for name, names in namespaces.items() if names.get("__sis_preload__") is True}


class Preloaded:
    """Imports those of `packages` that are found in the same file without the setup's folders."""

    def __init__(self, packages: dict[str, str]) -> None:
        before = set(sys.modules)
        started = time.time_ns()
        for name, file in packages.items():
            # After an error, the worker imports it again and logs that. The launcher's output is for its reports.
            with contextlib.suppress(Exception), contextlib.redirect_stdout(sys.stderr):
                if (found := importlib.util.find_spec(name)) and found.origin == file:
                    importlib.import_module(name)
        kept = {*sys.stdlib_module_names, *(name.partition(".")[0] for name in before)}
        self._modules = [name for name in sys.modules if name.partition(".")[0] not in kept]
        self._changed_at = self._times_of_change()
        if any(started <= moment <= time.time_ns() for moment in self._changed_at):  # edited while it was imported
            self._forget()

    def forget_if_edited(self) -> None:
        """From then on, workers import the packages themselves."""
        if self._times_of_change() != self._changed_at:
            self._forget()

    def _forget(self) -> None:
        for name in self._modules:
            del sys.modules[name]
        self._modules, self._changed_at = [], []

    def _times_of_change(self) -> list[int]:
        files = [getattr(sys.modules[name], "__file__", None) for name in self._modules]
        return [_time_of_change(file) for file in files if file]


def _time_of_change(file: str) -> int:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return 0
