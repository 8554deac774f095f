"""Runs configs: the Python files that build the graph."""

import ast
import difflib
import gc
import glob
import importlib
import inspect
import logging
import os
import pathlib
import time
from collections.abc import Coroutine, Iterable
from typing import TYPE_CHECKING, Any

from sisyphus import global_settings as gs
from sisyphus.errors import NoSuchConfig, SisyphusError
from sisyphus.graph import graph
from sisyphus.imports import expose_setup, replaces_ours, shadows
from sisyphus.targets import Callback

if TYPE_CHECKING:
    import asyncio

__all__ = ["config_manager"]

log = logging.getLogger(__name__)

_NO_SETUP = "This is no setup folder: go to yours, or make one with `sis init DIR`."


class ConfigManager:
    """Loads configs, known as `tk.config_manager`. A config may load others with it."""

    def __init__(self) -> None:
        #: The config that is being loaded.
        self.current_config: str | None = None
        self.loaded: list[str] = []
        #: Async configs then wait even for paths that are there, since those may yet be found outdated.
        self.always_wait = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._readers: list[asyncio.Task] = []  # async configs that have not returned
        self._awaited = 0

    def load_configs(self, configs: str | Iterable[str] | None = None) -> None:
        """Load files (`config/a.py`) or functions (`config.a.f(1)`); without any, the default."""
        _warn_of_shadows()
        # Nearly all that a config allocates stays, so collecting garbage meanwhile would only cost time.
        gc.disable()
        try:
            for config in [configs] if isinstance(configs, str) else configs or [default_config()]:
                self.load_config_file(config)
        finally:
            gc.freeze()
            gc.enable()

    def load_config_file(self, config: str) -> None:
        expose_setup()
        self.current_config = config
        self.loaded.append(config)
        module_name, function_name, arguments = parse_config(config)
        module = _import_config(module_name, config)
        if function_name or getattr(module, "py", None):
            result = _find_function(module, function_name or "py", arguments, config)(*arguments)
            if inspect.iscoroutine(result):
                self._start_reader(result)

    async def until_available(self, obj: Any) -> None:
        """Suspend the calling config until the manager has computed the paths in `obj`."""
        import asyncio

        available = asyncio.Event()

        def resume(_: Any) -> None:
            self._awaited -= 1
            available.set()
            self.continue_readers()

        self._awaited += 1
        graph.add_target(Callback(resume, (obj,), {}, name=f"the rest of {self.current_config}"))
        await available.wait()

    def continue_readers(self) -> None:
        """Run the async configs until each has returned, or waits for a job."""
        loop: Any = self._loop
        while loop and not loop.is_running():
            loop.call_soon(loop.stop)
            loop.run_forever()
            for reader in [reader for reader in self._readers if reader.done()]:
                self._readers.remove(reader)
                reader.result()  # raises what the config raised
            # asyncio has no public way to ask whether it has anything to do.
            if not loop._ready:
                if not self._readers or (self._awaited and not loop._scheduled):
                    return
                time.sleep(0.01)

    def _start_reader(self, coroutine: Coroutine) -> None:
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        self._readers.append(self._loop.create_task(coroutine))
        self.continue_readers()


config_manager = ConfigManager()


def parse_config(config: str) -> tuple[str, str | None, tuple]:
    """The module, the function (None for a file) and its arguments."""
    name, arguments = config, ()
    if config.endswith(")"):
        name, _, text = config[:-1].partition("(")
        try:
            arguments = ast.literal_eval(f"({text.rstrip(', ')},)") if text.strip() else ()
        except (ValueError, SyntaxError):
            raise SisyphusError(f"The arguments in {config} must be Python literals, such as 1 or 'text'.") from None
    module, _, last = _importable(name).replace("/", ".").rpartition(".")
    if not module or module.startswith(".") or os.path.join(gs.BASE_DIR, name) in gs.settings_files():
        raise NoSuchConfig(f"{config!r} is no config of the setup in {gs.BASE_DIR}. {_advice(config)}")
    return module, None if last == "py" else last, arguments


def _importable(name: str) -> str:
    """A file name as seen from the folder through which it is imported."""
    location = os.path.normpath(os.path.join(gs.BASE_DIR, name))
    for entry in sorted(gs.IMPORT_PATHS, key=lambda entry: not entry.endswith("/")):
        folder = os.path.normpath(os.path.join(gs.BASE_DIR, entry))
        if location.startswith(folder + os.sep):
            return os.path.relpath(location, folder if entry.endswith("/") else os.path.dirname(folder))
    return os.path.relpath(location, gs.BASE_DIR)


def default_config() -> str:
    if gs.DEFAULT_CONFIG:
        return gs.DEFAULT_CONFIG
    if os.path.isfile(os.path.join(gs.BASE_DIR, gs.CONFIG_FILE_DEFAULT)):
        return gs.CONFIG_FILE_DEFAULT
    if not _is_setup():
        raise SisyphusError(f"There is nothing to load in {gs.BASE_DIR}. {_NO_SETUP}")
    return gs.CONFIG_FUNCTION_DEFAULT


def _is_setup() -> bool:
    entries = [*gs.settings_files(), *gs.IMPORT_PATHS, gs.CONFIG_FILE_DEFAULT, "setups"]
    return any(os.path.exists(os.path.join(gs.BASE_DIR, entry)) for entry in entries)


def _advice(config: str) -> str:
    """What to name in place of a config that is not there."""
    if not _is_setup():
        return _NO_SETUP
    found = [file for folder in ("setups", "config") for file in glob.glob(f"{folder}/[!_]*.py", root_dir=gs.BASE_DIR)]
    by_stem = {pathlib.PurePath(file).stem: file for file in found}
    if near := difflib.get_close_matches(pathlib.PurePath(config).stem, by_stem, n=1):
        return f"Did you mean {by_stem[near[0]]}?"
    example = min(found, default="config/a.py")
    return f"Name a Python file inside the setup folder, such as {example}, or a function, such as config.a.main."


def _find_function(module: Any, name: str, arguments: tuple, config: str) -> Any:
    function = getattr(module, name, None)
    if not callable(function):
        own = [key for key, value in vars(module).items() if getattr(value, "__globals__", None) is vars(module)]
        advice = f"It has {', '.join(own)}." if own else _advice(name)
        raise NoSuchConfig(f"{module.__name__} has no function {name!r}, which the config {config} names. {advice}")
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        signature.bind(*arguments)
    except TypeError as error:
        raise SisyphusError(f"The config {config} does not fit {name}{signature}: {error}.") from None
    return function


def _import_config(module_name: str, config: str) -> Any:
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise NoSuchConfig(f"There is no config {config} in {gs.BASE_DIR}. {_advice(config)}") from None


def _warn_of_shadows() -> None:
    for name, location in shadows().items():
        effect = "shadows" if replaces_ours(name, location) else "is ignored in favour of"
        log.warning(f"Warning: {location} {effect} Merope's package `{name}`. Rename it if you need both.")
