"""Compilation with numba, cached on disk so that many jobs can start at once. Imports no torch.

numba's own cache keeps an index of numbered files. Two processes that compile different variants of a function (other
argument types, or another kind of CPU on a cluster) can claim the same number and later run each other's code. It also
overlooks edits to a function that is called from another file. Here each variant has one file, named by all that went
into it, so there is no index to race for and nothing to go stale.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

from runtime.formats.atomic import atomic_path

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


@overload
def jit(function: Function, /) -> Function: ...
@overload
def jit(**options: Any) -> Callable[[Function], Function]: ...
def jit(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, as `@jit` or `@jit(option=...)`. The function releases the GIL, and divides as NumPy does."""

    def compile_lazily(function: Function) -> Function:
        # fastmath is spelled out because a function would otherwise inherit it from its first caller.
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", "fastmath": False, **options})(function)
        with contextlib.suppress(RuntimeError):  # no folder is writable: every process compiles for itself
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return compile_lazily if function is None else compile_lazily(function)


class _Cache(FunctionCache):
    """Lives where numba's would: under NUMBA_CACHE_DIR, or else in `__pycache__`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _VariantFiles(Path(self.cache_path), function)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next process time, and must not end this one
            super().save_overload(sig, data)


class _VariantFiles:
    """The compiled variants of one function. numba's `key` holds the argument types and the CPU's features."""

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder = folder
        self._function = function
        # Read now: the file may be edited between import and the first call.
        _sources[function] = hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()

    def load(self, key: object) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce_compilation()
            return None

    def save(self, key: object, variant: Any) -> None:
        with atomic_path(self._path(key)) as partial:
            partial.write_bytes(dumps(variant))

    def _path(self, key: object) -> Path:
        sources = sorted({_sources.get(function, "") for function in _reachable(self._function)})
        name = f"{self._function.__module__}.{self._function.__name__}"
        digest = hashlib.sha256(repr((key, sources, numba.__version__, sys.version)).encode()).hexdigest()
        return self._folder / f"{name}.{digest[:24]}.nbc"


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr.isatty():  # where somebody waits
        log.info("Compiling with numba, which can take half a minute. Later runs reuse the result.")


_sources: dict[Callable[..., Any], str] = {}  # function -> digest of its file


def _reachable(function: Callable[..., Any]) -> set[Callable[..., Any]]:
    """`function`, and the compiled functions that it can call by a global name, directly or not."""
    found, waiting = {function}, [function]
    while waiting:
        callees = {value.py_func for value in waiting.pop().__globals__.values() if is_jitted(value)}
        waiting.extend(callees - found)
        found |= callees
    return found
