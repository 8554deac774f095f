"""Importing optional dependencies."""

import importlib
from types import ModuleType

from runtime.errors import MeropeError
from runtime.specs._extras import install_command


def import_extra(module: str, extra: str, purpose: str = "This") -> ModuleType:
    """Import a module that comes with one of the extras in `pyproject.toml`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MeropeError(f'{purpose} needs the extra "{extra}" ({error}). Run: {install_command(extra)}') from None
