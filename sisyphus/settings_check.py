"""Refuses settings that would otherwise fail far from their cause."""

import difflib
import inspect
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sisyphus.errors import SisyphusError

#: The types of the defaults, what may stand in for each, and its name in a message.
_KINDS: list[tuple[Any, Any, str]] = [
    (str, str | os.PathLike, "a text"),
    (bool, int, "True or False"),
    (int | float, int | float, "a number"),
    (dict, Mapping, "a dict"),
    (list | set, list | set | tuple | frozenset, "a list or set"),
    (Callable, Callable, "a function"),
]
#: For the settings whose default is None.
_OPTIONAL = {"DEFAULT_CONFIG": (str, "the name of one config"), "SLURM": (int | dict, "True, False or a dict")}


def check_types(defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    for name, default in defaults.items():
        value = settings.get(name)
        is_setting = name.isupper() or inspect.isfunction(default)
        if value is None or value is default or not is_setting:
            continue
        fitting = ((allowed, wording) for kind, allowed, wording in _KINDS if isinstance(default, kind))
        allowed, wording = _OPTIONAL.get(name) or next(fitting, (object, ""))
        if not isinstance(value, allowed):
            raise SisyphusError(
                f"The setting {name} must be {wording}, not {value!r}. Look in settings.py, and at SIS_{name}."
            )


def check_keys(setting: str, given: Collection[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            near = difflib.get_close_matches(str(key), known, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else f"Known: {', '.join(known)}."
            raise SisyphusError(f"The setting {setting} has no option {key!r}. {advice}")


def check_folder(folder: str, setting: str = "") -> None:
    """It need not exist yet."""
    if os.path.lexists(folder) and not os.path.isdir(folder):
        found = f"a link to {os.readlink(folder)}, which is no folder" if os.path.islink(folder) else "no folder"
        other_way = f", or change the setting {setting}" if setting else ""
        raise SisyphusError(f"{folder} is {found}. Make it one{other_way}.")
