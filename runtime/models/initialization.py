"""Telling the parts of a model that their first weights will not be used."""

import contextlib
import contextvars
from collections.abc import Iterator

_WILL_BE_LOADED = contextvars.ContextVar("will_be_loaded", default=False)


@contextlib.contextmanager
def to_be_loaded(is_so: bool = True) -> Iterator[None]:
    """Every weight of a model that is built in this block will then be loaded from a checkpoint."""
    token = _WILL_BE_LOADED.set(is_so)
    try:
        yield
    finally:
        _WILL_BE_LOADED.reset(token)


def will_be_loaded() -> bool:
    """If so, a large part may leave its weights unset."""
    return _WILL_BE_LOADED.get()
