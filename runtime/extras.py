"""Optional dependencies."""

import importlib
from types import ModuleType

from runtime.errors import MeropeError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the extras in `pyproject.toml`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MeropeError(
            f'This needs the extra "{extra}" ({error}). In a checkout of Merope, run: pip install ".[{extra}]"'
        ) from None
