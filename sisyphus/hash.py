"""Turns values into the bytes from which job ids are made. Any change here renames finished work.

A value becomes `(TypeName, part, part...)`. Results over 4096 bytes are folded into their SHA-256 at every level.
"""

import enum
import functools
import hashlib
import pathlib
import string
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sisyphus import plain
from sisyphus.errors import HashError
from sisyphus.private_api import module_lacks

__all__ = ["get_object_state", "short_hash", "sis_hash_helper"]

_FOLD_ABOVE = 4096
_REMEMBERED = 4096  # entries in each cache
_DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase
_BUILTIN_VALUES = (int, float, str, complex, list, tuple, set, frozenset)
_UNBOUND_NATIVE_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType)
_KNOWN_BY_NAME = (*_UNBOUND_NATIVE_METHODS, types.ModuleType, pathlib.PurePath)
_ABSENT: Any = object()
_DEFAULT_GETSTATE = getattr(object, "__getstate__", None)  # Python 3.10 has none


def short_hash(obj: Any, length: int = 12, chars: str = _DIGITS) -> str:
    """The SHA-256 of the serialised value, written with `chars`, least significant digit first."""
    number = int.from_bytes(hashlib.sha256(sis_hash_helper(obj)).digest(), "big") % len(chars) ** length
    digits = []
    for _ in range(length):
        number, digit = divmod(number, len(chars))
        digits.append(chars[digit])
    return "".join(digits)


def sis_hash_helper(obj: Any) -> bytes:
    """Serialise a value, independently of the order of its dicts and sets."""
    return _serialiser(type(obj), _serialise_object)(obj)


def _fold(data: bytes) -> bytes:
    return data if len(data) <= _FOLD_ABOVE else hashlib.sha256(data).digest()


def _wrap(obj: Any, parts: list[bytes]) -> bytes:
    # Python 3.11 renamed EnumMeta; ids from before must stay valid.
    name = "EnumMeta" if type(obj) is enum.EnumMeta else type(obj).__qualname__
    data = b"(%b, %b)" % (name.encode(), b", ".join(parts)) if parts else b"(%b)" % name.encode()
    return data if len(data) <= _FOLD_ABOVE else _fold(data)


def _serialise_scalar(value: Any) -> bytes:
    return _fold(f"({type(value).__name__}, {value!r})".encode())


def _serialise_container(container: Any) -> bytes:
    """Large plain data is serialised once, however many jobs carry a copy."""
    if len(container) < plain.LARGE or (snapshot := plain.snapshot(container)) is None:
        return _wrap(container, _parts(container))
    key = hashlib.sha256(snapshot).digest()
    if key not in _remembered:
        serialised = _wrap(container, _parts(container))
        if len(_remembered) >= _REMEMBERED:
            _remembered.clear()
        _remembered[key] = serialised
    return _remembered[key]


def _parts(container: Any) -> list[bytes]:
    if not isinstance(container, dict):
        parts = [_serialiser(type(item), _serialise_object)(item) for item in container]
        return parts if isinstance(container, (list, tuple)) else sorted(parts)
    parts = []
    for key, value in container.items():
        is_recurring = type(key) is str and type(value) in _RECURRING
        parts.append(_serialise_recurring_item(key, value) if is_recurring else _serialise_item(key, value))
    parts.sort()
    return parts


def _serialise_item(key: Any, value: Any) -> bytes:
    first = _serialiser(type(key), _serialise_object)(key)
    second = _serialiser(type(value), _serialise_object)(value)
    data = b"(tuple, %b, %b)" % (first, second)
    return data if len(data) <= _FOLD_ABOVE else _fold(data)


def _serialise_object(obj: Any) -> bytes:
    if isinstance(obj, (bytes, dict, types.FunctionType, type)):
        if isinstance(obj, bytes):
            return _wrap(obj, [obj])
        return _wrap(obj, _parts(obj) if isinstance(obj, dict) else [sis_hash_helper(_importable_name(obj))])
    if hasattr(obj, "_sis_hash"):
        return obj._sis_hash()
    state = get_object_state(obj)
    return _wrap(obj, [_serialiser(type(state), _serialise_object)(state)])


# Options and their values recur in every job. Floats are not remembered, since 0.0 equals -0.0.
_RECURRING = frozenset({str, int, bool, type(None)})
_serialise_recurring = functools.lru_cache(_REMEMBERED, typed=True)(_serialise_scalar)
_serialise_recurring_item = functools.lru_cache(_REMEMBERED, typed=True)(_serialise_item)
_remembered: dict[bytes, bytes] = {}

_SERIALISERS: dict[type, Callable[[Any], bytes]] = {
    type(None): lambda _: b"(NoneType)",
    **dict.fromkeys([str, int, bool], _serialise_recurring),
    **dict.fromkeys([float, complex], _serialise_scalar),
    **dict.fromkeys([list, tuple, set, frozenset, dict], _serialise_container),
}
_serialiser = _SERIALISERS.get


def _importable_name(obj: Any) -> tuple[str, str]:
    if obj.__name__ == "<lambda>":
        raise HashError("A lambda cannot be hashed, because it has no name. Define it with `def` in a recipe module.")
    if obj.__module__ == "__main__":
        raise HashError(f"{obj.__qualname__} cannot be hashed, because it is defined in __main__. Move it to a module.")
    return obj.__module__, obj.__qualname__


def get_object_state(obj: Any) -> Any:
    """What stands for an object that is neither a builtin value nor has a `_sis_hash` method."""
    if isinstance(obj, _KNOWN_BY_NAME):
        if isinstance(obj, _UNBOUND_NATIVE_METHODS):
            return obj.__qualname__
        return obj.__name__ if isinstance(obj, types.ModuleType) else str(obj)
    # Each hook is looked for only once: with a `__getattr__`, as in i6_core's RasrConfig, that is slow.
    get_new_args = getattr(obj, "__getnewargs_ex__", None) or getattr(obj, "__getnewargs__", None)
    if not get_new_args and isinstance(obj, _BUILTIN_VALUES):
        raise _without_state(obj)
    if (get_state := getattr(obj, "__sis_state__", _ABSENT)) is not _ABSENT:
        body = get_state()
    elif getattr(type(obj), "__getstate__", None) is not _DEFAULT_GETSTATE:
        body = obj.__getstate__()
    elif not (body := _members(obj)) and not hasattr(obj, "__dict__") and not hasattr(obj, "__slots__"):
        if not get_new_args:
            raise _without_state(obj)
        body = None
    return (get_new_args(), body) if get_new_args else body


def _without_state(obj: Any) -> HashError:
    return HashError(
        f"A value of type {type(obj).__qualname__} cannot be hashed, because its content is not in its attributes. "
        "Convert it to a plain number, string, list or dict, or give its class a `_sis_hash` method."
    )


def _members(obj: Any) -> dict[str, Any]:
    if isinstance(obj, (types.BuiltinFunctionType, types.MethodWrapperType)):
        return {"__self__": obj.__self__, "__name__": obj.__name__}
    members = dict(getattr(obj, "__dict__", {}))
    if slots := getattr(obj, "__slots__", ()):
        members |= {name: getattr(obj, name) for name in slots if hasattr(obj, name)}
    is_proxy = obj.__class__ is not type(obj)
    names = None if is_proxy else _candidate_names(obj.__class__)
    for name in dir(obj) if names is None else names:
        if name not in members and (value := _member(obj, name)) is not _ABSENT:
            members[name] = value
    if isinstance(obj, enum.Enum):
        members.pop("_sort_order_", None)
    return members


@functools.lru_cache(_REMEMBERED)
def _candidate_names(cls: Any) -> tuple[str, ...] | None:
    """All that can be a member without being in `__dict__`. None if each instance lists its own attributes.

    Found once for each class: a list of learning rates holds thousands of NumPy floats, with 140 names each.
    """
    if cls.__dir__ is not object.__dir__:
        return None
    names = {name for base in cls.__mro__ for name in vars(base)}
    if cls.__getattribute__ is object.__getattribute__ and has_plain_dict(cls):  # then nothing else hides a constant
        names = {name for name in names if isinstance(_class_attribute(cls, name), types.MemberDescriptorType)}
    return tuple(sorted(name for name in names if _can_be_member(name, _class_attribute(cls, name))))


def has_plain_dict(cls: type) -> bool:
    """Whether instances have Python's own `__dict__`, and not a property of that name."""
    return isinstance(_class_attribute(cls, "__dict__"), types.GetSetDescriptorType)


def _class_attribute(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _ABSENT)


def _can_be_member(name: str, class_attribute: Any) -> bool:
    if name.startswith("__") and name not in ("__self__", "__func__"):
        return False
    return not hasattr(type(class_attribute), "__get__") or isinstance(class_attribute, types.MemberDescriptorType)


def _member(obj: Any, name: str) -> Any:
    """A slot or native member; not a method, a property or a value that the whole class shares."""
    shared = _class_attribute(type(obj), name)
    if not _can_be_member(name, shared):
        return _ABSENT
    value = getattr(obj, name, _ABSENT)
    return _ABSENT if value is shared else value


if not TYPE_CHECKING:
    __getattr__ = module_lacks(__name__, "_BasicDictTypes _BasicSeqTypes _BasicTypes _obj_type_qualname")
