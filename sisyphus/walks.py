"""The two walks over a job's arguments: copying them, and finding the paths in them.

With hashing, they are most of the time of loading a graph. So each class is classified once, and the values that hold
nothing are passed over without a call.
"""

import copy
import copyreg
import enum
import pickle
import types
from typing import Any

from sisyphus import plain
from sisyphus.block import Block
from sisyphus.errors import HashError
from sisyphus.hash import get_object_state, has_plain_dict
from sisyphus.job_path import AbstractPath

_SCALARS = (str, int, float, bytes, complex)
_NAMED = (type, types.FunctionType, enum.Enum)
_PRIVATE = "_sis_"
#: With any of these, a class has a say in what its instances hold or how they are copied.
_HOOKS = frozenset({
    "__class__", "__deepcopy__", "__getattribute__", "__getnewargs__", "__getnewargs_ex__", "__getstate__", "__new__",
    "__reduce__", "__reduce_ex__", "__setstate__",
})  # fmt: skip

# What a class can be. These are no Enum, whose members take as long to look up as a step of the walk.
_LEAF = "immutable, and without a path"
_OPAQUE = "not looked into"
_PATH = "a path or variable"
_JOB = "a job"
_DICT = "a dict"
_COLLECTION = "a list, tuple or set"
_ORDINARY = "an object that is no more than its __dict__"
_WITH_SIS_STATE = "the same, but it stands for its __sis_state__"
_OTHER = "an object that has to be asked"

#: The classes that are `_LEAF`, as far as they have been met.
_leaves: set[type] = {type(None), bool, *_SCALARS}


class _Roles(dict[type, str]):
    def __missing__(self, cls: type) -> str:
        role = self[cls] = _role(cls)
        if role is _LEAF:
            _leaves.add(cls)
        return role


_roles = _Roles({type(None): _LEAF})


def _role(cls: type) -> str:
    if issubclass(cls, dict):
        return _DICT
    if issubclass(cls, (list, tuple, set, frozenset)):
        return _COLLECTION
    if issubclass(cls, AbstractPath):
        return _PATH
    if hasattr(cls, "_sis_stands_for"):
        return _JOB
    own = [vars(base) for base in cls.__mro__[:-1]]
    has_dict, has_slots = cls.__dictoffset__ != 0, any(names.get("__slots__") for names in own)
    if issubclass(cls, _NAMED) or (issubclass(cls, _SCALARS) and not has_dict and not has_slots):
        return _LEAF
    if issubclass(cls, (*_SCALARS, types.ModuleType, Block)):
        return _OPAQUE
    has_hooks = cls in copyreg.dispatch_table or not all(map(_HOOKS.isdisjoint, own))
    if has_hooks or has_slots or not has_plain_dict(cls):
        return _OTHER
    if hasattr(cls, "__sis_state__"):
        return _WITH_SIS_STATE
    return _ORDINARY if cls.__dir__ is object.__dir__ else _OTHER


def extract_paths(args: Any) -> set[AbstractPath]:
    """Every path and variable inside a value. A job stands for its outputs; dict keys and `_sis_*` are left out."""
    return paths_in([args], [])


def inputs_among(values: list[Any]) -> set[AbstractPath]:
    """What a job that holds these values waits for. Of another job, its tasks can read the attributes too."""
    return paths_in(values, None)


def paths_in(values: list[Any], jobs: list[Any] | None) -> set[AbstractPath]:
    """The jobs among the values are appended to `jobs`. With None, their attributes are looked into instead."""
    paths = set()
    seen = set()
    pending = list(values)  # never shrinks, so that the id of a temporary state is not used again
    for value in pending:
        role = _roles[type(value)]
        if role is _PATH:
            paths.add(value)
            continue
        if role is _LEAF or role is _OPAQUE or (identity := id(value)) in seen:
            continue
        seen.add(identity)
        if role is _DICT or role is _ORDINARY:
            entries = value if role is _DICT else value.__dict__
            if len(entries) < plain.LARGE or not plain.snapshot(entries):
                for key, item in entries.items():
                    if type(item) not in _leaves and not (isinstance(key, str) and key.startswith(_PRIVATE)):
                        pending.append(item)
        elif role is _COLLECTION:
            if not _leaves.issuperset(map(type, value)) and not plain.snapshot(value):
                pending += value
        elif role is _JOB:
            pending += value._sis_stands_for()
            if jobs is None:
                pending.append(_state(value, role))
            else:
                jobs.append(value)
        else:
            pending.append(_state(value, role))
    return paths


def _state(obj: Any, role: str) -> Any:
    try:
        return obj.__sis_state__() if role is _WITH_SIS_STATE else get_object_state(obj)
    except (HashError, TypeError):  # it has none that could be looked into
        return None


def copy_arguments(value: Any, memo: dict[int, Any], holders: list[Any]) -> Any:
    """`copy.deepcopy`, several times as fast. The copied paths, and what may hold more, are appended to `holders`.

    That saves a second walk over the arguments.
    """
    cls = type(value)
    role = _roles[cls]
    if role is _LEAF:
        return value
    identity = id(value)
    if identity in memo:
        result = memo[identity]
    elif role is _PATH:
        result = memo[identity] = value.__deepcopy__(memo)
    elif cls is dict and _leaves.issuperset(map(type, value)):
        if len(value) >= plain.LARGE and (snapshot := plain.snapshot(value)):
            result = memo[identity] = pickle.loads(snapshot)
            return result
        result = memo[identity] = value.copy()
        _copy_entries(value, result, memo, holders)
        return result
    elif (role is _ORDINARY or role is _WITH_SIS_STATE) and not hasattr(value, "__deepcopy__"):  # by `__getattr__`
        result = memo[identity] = object.__new__(cls)
        result.__dict__.update(value.__dict__)
        _copy_entries(value.__dict__, result.__dict__, memo, holders if role is _ORDINARY else [])
        if role is _ORDINARY:
            return result
    elif cls is list:
        result = memo[identity] = value.copy()
        if not _leaves.issuperset(map(type, value)):
            result[:] = [copy_arguments(item, memo, holders) for item in value]
        return result
    elif cls is set and _leaves.issuperset(map(type, value)):
        result = memo[identity] = value.copy()
        return result
    elif cls is tuple:
        if _leaves.issuperset(map(type, value)):
            return value
        items = tuple([copy_arguments(item, memo, holders) for item in value])
        return memo.setdefault(identity, items)  # in a cycle, an item has copied it already
    else:
        result = copy.deepcopy(value, memo)
    holders.append(result)
    return result


def _copy_entries(original: dict[Any, Any], twin: dict[Any, Any], memo: dict[int, Any], holders: list[Any]) -> None:
    for key, item in original.items():
        if type(item) not in _leaves:
            is_private = isinstance(key, str) and key.startswith(_PRIVATE)
            twin[key] = copy_arguments(item, memo, [] if is_private else holders)
