"""Helpers for recipes, and the walks that find a job's inputs."""

import contextlib
import copy
import enum
import pickle
import subprocess
import sys
import types
from collections.abc import Container
from typing import Any

from sisyphus import global_settings as gs
from sisyphus import plain
from sisyphus.delayed_ops import try_get
from sisyphus.errors import HashError
from sisyphus.hash import get_object_state
from sisyphus.job_path import AbstractPath

__all__ = ["extract_paths", "sh", "sis_hash", "try_get"]

_SCALARS = frozenset({str, int, float, bool, type(None), bytes, complex})
_WITHOUT_PATHS = (str, bytes, type, types.FunctionType, types.ModuleType, enum.Enum)


def sis_hash(obj: Any) -> str:
    return gs.SIS_HASH(obj)


def extract_paths(args: Any) -> set[AbstractPath]:
    """Every path and variable inside a value. A job stands for its outputs; dict keys and `_sis_*` are left out."""
    paths = set()
    seen = {}  # holds the objects too, so that the id of a temporary state is not used again
    pending = [args]
    for value in pending:
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if plain.snapshot(value):
            continue
        if isinstance(value, dict):
            pending += [v for k, v in value.items() if type(v) not in _SCALARS and not _is_private(k)]
        elif isinstance(value, (list, tuple, set, frozenset)):
            pending += [item for item in value if type(item) not in _SCALARS]
        elif isinstance(value, AbstractPath):
            paths.add(value)
        elif hasattr(type(value), "_sis_stands_for"):
            paths.update(value._sis_stands_for())
        elif not isinstance(value, _WITHOUT_PATHS):
            with contextlib.suppress(HashError, TypeError):  # no state that could be looked into
                pending.append(get_object_state(value))
    return paths


def _is_private(key: Any) -> bool:
    return isinstance(key, str) and key.startswith("_sis_")


def copy_arguments(value: Any, memo: dict[int, Any], others: list[Any]) -> Any:
    """`copy.deepcopy`, several times faster on plain data. All that is not plain is also appended to `others`.

    Only there can paths be, which saves a second walk over the arguments.
    """
    if id(value) in memo:
        return memo[id(value)]
    kind = type(value)
    if snapshot := plain.snapshot(value):
        result = memo[id(value)] = pickle.loads(snapshot)
    elif kind is dict:
        result = memo[id(value)] = value.copy()
        for key, item in value.items():
            if type(item) not in _SCALARS:
                result[key] = copy_arguments(item, memo, [] if _is_private(key) else others)
    elif kind is list or kind is tuple:
        items = [item if type(item) in _SCALARS else copy_arguments(item, memo, others) for item in value]
        result = memo[id(value)] = kind(items)
    else:
        result = copy.deepcopy(value, memo)
        others.append(result)
    return result


def sh(
    command: str,
    capture_output: bool = False,
    pipefail: bool = True,
    executable: str | None = None,
    except_return_codes: Container[int] = (0,),
    sis_quiet: bool = False,
    sis_replace: dict[str, Any] | None = None,
    include_stderr: bool = False,
    **fields: Any,
) -> Any:
    """Run a shell command after formatting it with `fields`. Returns its output if `capture_output` is set.

    An exit status other than 0 raises an error, unless it is among `except_return_codes`.
    """
    command = command.format(**(sis_replace or {}) | fields)
    if not sis_quiet:
        print(f"Run in shell: {command}", file=sys.stderr, flush=True)
    options = ["-ueo", "pipefail"] if pipefail else []
    done = subprocess.run(
        [executable or "bash", *options, "-c", command],
        stdout=subprocess.PIPE if capture_output else None,
        stderr=subprocess.STDOUT if include_stderr else None,
        text=True,
    )
    if done.returncode != 0 and done.returncode not in except_return_codes:
        raise subprocess.CalledProcessError(done.returncode, command, done.stdout)
    return done.stdout
