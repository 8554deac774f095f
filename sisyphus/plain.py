"""Recognises large plain data at the speed of C.

Thousands of jobs often carry the same few large values, such as a network's definition. Walking each copy in Python
would take most of the time of loading a graph.
"""

import io
import pickle
from typing import Any, NoReturn

#: A container with fewer entries is quicker to walk than to pickle.
LARGE = 8
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, bytearray, dict, list, tuple, set, frozenset})


class _NotPlain(Exception):
    pass


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> NoReturn:
        """Pickle calls this for all but the exact builtin types: None, numbers, strings and containers."""
        raise _NotPlain


def snapshot(value: Any) -> bytes | None:
    """Bytes that no different value has, not even 1.0 for 1. None unless it is large and all plain."""
    if type(value) not in (dict, list, tuple) or len(value) < LARGE:
        return None
    if not _PLAIN.issuperset(map(type, value.values() if type(value) is dict else value)):
        return None  # much sooner than pickle would find out
    buffer = io.BytesIO()
    try:
        _PlainPickler(buffer, protocol=4).dump(value)
    except _NotPlain:
        return None
    return buffer.getvalue()
