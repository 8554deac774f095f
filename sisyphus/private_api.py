"""Names by which some tools reach into RWTH's manager. Here the manager is built otherwise, and using one says so."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from sisyphus.errors import SisyphusError

_Class = TypeVar("_Class", bound=type)


class PrivateAttribute(SisyphusError, AttributeError):
    """`hasattr` is false for it."""


class PrivateImport(SisyphusError, ImportError):
    """For a name in a module: `from ... import` would drop the message of an AttributeError."""


def _message(name: str) -> str:
    return (
        f"{name} belongs to the inside of RWTH's Sisyphus, and Merope's does not have it. Run this tool with theirs, "
        "which reads the same work folder, or see whether `sis status`, `sis why` or `sis clean` does its job."
    )


class _Lacking:
    """Has no `__set__`, so that a subclass or an instance can still use the name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise PrivateAttribute(_message(self.name))


def lacks(names: str) -> Callable[[_Class], _Class]:
    """Decorates a class. The names are separated by spaces."""

    def decorate(cls: _Class) -> _Class:
        for name in names.split():
            setattr(cls, name, _Lacking(f"{cls.__name__}.{name}"))
        return cls

    return decorate


def module_lacks(module: str, names: str) -> Callable[[str], Any]:
    """A module's `__getattr__`. Assign it only `if not TYPE_CHECKING`, or mypy accepts any misspelt name."""

    def refuse(name: str) -> NoReturn:
        if name in names.split():
            raise PrivateImport(_message(f"{module}.{name}"))
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
