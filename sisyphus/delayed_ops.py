"""Expressions over values that jobs have yet to compute: `job.out_count + 1` is evaluated by `get()`, in a task.

The names of these classes and of their attributes are hashed, so none of them can be renamed.
"""

from collections.abc import Callable
from typing import Any

from sisyphus.errors import VariableNotSet
from sisyphus.hash import sis_hash_helper

__all__ = [
    "Delayed",
    "DelayedAdd",
    "DelayedBase",
    "DelayedFallback",
    "DelayedFloorDiv",
    "DelayedFormat",
    "DelayedFunction",
    "DelayedFunctionBase",
    "DelayedFunctionV2",
    "DelayedGetItem",
    "DelayedJoin",
    "DelayedMod",
    "DelayedMul",
    "DelayedPow",
    "DelayedReplace",
    "DelayedRound",
    "DelayedSlice",
    "DelayedSub",
    "DelayedTrueDiv",
]


def try_get(value: Any) -> Any:
    """The result of a delayed value; anything else as it is."""
    return value.get() if isinstance(value, DelayedBase) else value


def _is_set(value: Any) -> bool:
    if isinstance(value, DelayedBase):
        return value.is_set()
    if isinstance(value, dict):
        return all(map(_is_set, value.values()))
    return all(map(_is_set, value)) if isinstance(value, (list, tuple)) else True


class DelayedBase:
    """A value that `get` computes later, in a task. Operators on it give further ones. Subclasses implement `get`."""

    # Python would otherwise iterate by calling __getitem__, which never ends.
    __iter__ = None

    def __init__(self, a: Any, b: Any = None) -> None:
        self.a = a
        self.b = b

    def get(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must implement get()")

    def is_set(self) -> bool:
        """Whether all that `get` needs has been computed."""
        return _is_set(vars(self))

    def __str__(self) -> str:
        return str(self.get())

    def __repr__(self) -> str:
        """Recipes print whole structures into config files, where the value is wanted."""
        return str(self) if self.is_set() else f"{type(self).__name__}({', '.join(map(repr, vars(self).values()))})"

    def __add__(self, other: Any) -> "DelayedBase":
        return DelayedAdd(self, other)

    def __radd__(self, other: Any) -> "DelayedBase":
        return DelayedAdd(other, self)

    def __sub__(self, other: Any) -> "DelayedBase":
        return DelayedSub(self, other)

    def __rsub__(self, other: Any) -> "DelayedBase":
        return DelayedSub(other, self)

    def __mul__(self, other: Any) -> "DelayedBase":
        return DelayedMul(self, other)

    def __rmul__(self, other: Any) -> "DelayedBase":
        return DelayedMul(other, self)

    def __truediv__(self, other: Any) -> "DelayedBase":
        return DelayedTrueDiv(self, other)

    def __rtruediv__(self, other: Any) -> "DelayedBase":
        return DelayedTrueDiv(other, self)

    def __floordiv__(self, other: Any) -> "DelayedBase":
        return DelayedFloorDiv(self, other)

    def __rfloordiv__(self, other: Any) -> "DelayedBase":
        return DelayedFloorDiv(other, self)

    def __mod__(self, other: Any) -> "DelayedBase":
        return DelayedMod(self, other)

    def __rmod__(self, other: Any) -> "DelayedBase":
        return DelayedMod(other, self)

    def __pow__(self, other: Any, modulo: Any = None) -> "DelayedBase":
        power = DelayedPow(self, other)
        return power if modulo is None else DelayedMod(power, modulo)

    def __rpow__(self, other: Any) -> "DelayedBase":
        return DelayedPow(other, self)

    def __round__(self, digits: Any = None) -> "DelayedBase":
        return DelayedRound(self, digits)

    def __getitem__(self, key: Any) -> "DelayedBase":
        return DelayedGetItem(self, key)

    def __call__(self, *args: Any, **kwargs: Any) -> "DelayedBase":
        return DelayedFunctionV2(self, args=args, kwargs=kwargs)

    def format(self, *args: Any, **kwargs: Any) -> "DelayedBase":
        """`str.format`, with this value as the template."""
        return DelayedFormat(self, *args, **kwargs)

    def rformat(self, fstring: Any, *args: Any, **kwargs: Any) -> "DelayedBase":
        """Fill this value into `fstring`."""
        return DelayedFormat(fstring, self, *args, **kwargs)

    def replace(self, *args: Any, **kwargs: Any) -> "DelayedBase":
        """`str.replace` on this value."""
        return DelayedReplace(self, *args, **kwargs)

    def function(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> "DelayedBase":
        """Call `func` with this value as its first argument."""
        return DelayedFunction(self, func, *args, **kwargs)

    def fallback(self, fallback: Any) -> "DelayedBase":
        """Stand in with `fallback` while this value is not set."""
        return DelayedFallback(self, fallback)


class Delayed(DelayedBase):
    """Makes any value delayed, without changing its hash."""

    def __init__(self, a: Any) -> None:
        super().__init__(a)

    def get(self) -> Any:
        return try_get(self.a)

    def _sis_hash(self) -> bytes:
        return sis_hash_helper(self.a)


class DelayedAdd(DelayedBase):
    """`a + b`"""

    def get(self) -> Any:
        return try_get(self.a) + try_get(self.b)


class DelayedSub(DelayedBase):
    """`a - b`"""

    def get(self) -> Any:
        return try_get(self.a) - try_get(self.b)


class DelayedMul(DelayedBase):
    """`a * b`"""

    def get(self) -> Any:
        return try_get(self.a) * try_get(self.b)


class DelayedTrueDiv(DelayedBase):
    """`a / b`"""

    def get(self) -> Any:
        return try_get(self.a) / try_get(self.b)


class DelayedFloorDiv(DelayedBase):
    """`a // b`"""

    def get(self) -> Any:
        return try_get(self.a) // try_get(self.b)


class DelayedMod(DelayedBase):
    """`a % b`"""

    def get(self) -> Any:
        return try_get(self.a) % try_get(self.b)


class DelayedPow(DelayedBase):
    """`a ** b`"""

    def get(self) -> Any:
        return try_get(self.a) ** try_get(self.b)


class DelayedRound(DelayedBase):
    """`round(a, b)`"""

    def get(self) -> Any:
        return round(try_get(self.a), try_get(self.b))


class DelayedGetItem(DelayedBase):
    """`a[b]`"""

    def get(self) -> Any:
        return try_get(self.a)[try_get(self.b)]


class DelayedFallback(DelayedBase):
    """`a` once it is set, and `b` until then."""

    def get(self) -> Any:
        try:
            return try_get(self.a if _is_set(self.a) else self.b)
        except VariableNotSet:
            return try_get(self.b)

    def is_set(self) -> bool:
        return _is_set(self.a) or _is_set(self.b)


class DelayedFunctionBase(DelayedBase):
    """A call on the value `string` with further arguments, which may be delayed too."""

    def __init__(self, string: Any, /, *args: Any, **kwargs: Any) -> None:
        self.string = string
        self.args = args
        self.kwargs = kwargs


def _call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    return function(*map(try_get, args), **{name: try_get(value) for name, value in kwargs.items()})


class DelayedFormat(DelayedFunctionBase):
    """`string.format(*args, **kwargs)`"""

    def get(self) -> Any:
        return _call(try_get(self.string).format, self.args, self.kwargs)


class DelayedReplace(DelayedFunctionBase):
    """`string.replace(*args, **kwargs)`"""

    def get(self) -> Any:
        return _call(try_get(self.string).replace, self.args, self.kwargs)


class DelayedFunction(DelayedFunctionBase):
    """`func(string, *args, **kwargs)`"""

    def __init__(self, string: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        super().__init__(string, *args, **kwargs)
        self.func = func

    def get(self) -> Any:
        return _call(self.func, (self.string, *self.args), self.kwargs)


class DelayedFunctionV2(DelayedBase):
    """A call of a function that is itself delayed."""

    def __init__(self, func: Any, args: Any = (), kwargs: Any = None) -> None:
        self.func = func
        self.args = args
        self.kwargs = {} if kwargs is None else kwargs

    def get(self) -> Any:
        return _call(try_get(self.func), try_get(self.args), try_get(self.kwargs))


class DelayedSlice(DelayedBase):
    """`iterable[index_start:index_end:step]`"""

    def __init__(self, iterable: Any, index_start: Any = 0, index_end: Any = -1, step: Any = 1) -> None:
        self.iterable = iterable
        self.index_start = index_start
        self.index_end = index_end
        self.step = step

    def get(self) -> Any:
        return try_get(self.iterable)[try_get(self.index_start) : try_get(self.index_end) : try_get(self.step)]


class DelayedJoin(DelayedBase):
    """The items as text, joined by `separator`."""

    def __init__(self, iterable: Any, separator: str) -> None:
        self.iterable = iterable
        self.separator = separator

    def get(self) -> str:
        return self.separator.join(str(try_get(item)) for item in try_get(self.iterable))
