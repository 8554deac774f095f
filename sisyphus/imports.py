"""Makes the setup folder's code importable, in the same way for the manager and its workers."""

import glob
import importlib.machinery
import os
import sys
from typing import Any

from sisyphus import global_settings as gs

_INSTALL_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
#: Installed together with this package, under names that a user may well have chosen too.
_SIBLINGS = ("jobs", "runtime")


class _SetupFinder:
    """Finds the packages that a setup names before any others, so that another setup's `recipe` is never taken."""

    def __init__(self, parents: dict[str, list[str]]) -> None:
        self.parents = parents

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.PathFinder.find_spec(name, self.parents[name]) if name in self.parents else None


def expose_setup() -> None:
    """Put IMPORT_PATHS and the setup folder itself within reach of `import`."""
    parents: dict[str, list[str]] = {}
    for entry in [*gs.IMPORT_PATHS, "setups"]:
        if not entry.endswith("/"):
            parent, name = os.path.split(os.path.join(gs.BASE_DIR, entry))
            parents.setdefault(name, []).append(parent)
    # Named too, since a plain folder `jobs/` would win over an editable installation.
    parents |= {name: [_INSTALL_FOLDER] for name in _SIBLINGS if name not in parents}
    parents |= {name: [os.path.dirname(place)] for name, place in shadows().items() if replaces_ours(name, place)}
    sys.meta_path[:] = [_SetupFinder(parents), *(f for f in sys.meta_path if not isinstance(f, _SetupFinder))]
    sys.path += [folder for folder in _open_folders() if folder not in sys.path]


def shadows() -> dict[str, str]:
    """The user's modules that have the name of one of our packages, and where they are."""
    found: dict[str, str] = {}
    for folder in _open_folders():
        for name in ("sisyphus", *_SIBLINGS):
            location = os.path.join(folder, name)
            if os.path.isfile(location + ".py"):
                found.setdefault(name, location + ".py")
            elif _holds_code(location) and os.path.realpath(location) != os.path.realpath(f"{_INSTALL_FOLDER}/{name}"):
                found.setdefault(name, location)
    return found


def replaces_ours(name: str, location: str) -> bool:
    """Existing recipes keep their own `jobs` or `runtime`. As always in Python, a mere folder yields to a package."""
    return name in _SIBLINGS and (os.path.isfile(location) or os.path.isfile(location + "/__init__.py"))


def _holds_code(folder: str) -> bool:
    """A checkout of RWTH's Sisyphus, which many setups hold, is not meant to be imported from there."""
    return bool(glob.glob("*.py", root_dir=folder)) and not os.path.isfile(folder + "/setup.py")


def _open_folders() -> list[str]:
    """The folders whose whole content can be imported."""
    entries = [entry for entry in gs.IMPORT_PATHS if entry.endswith("/")]
    return [os.path.normpath(os.path.join(gs.BASE_DIR, entry)) for entry in entries] + [gs.BASE_DIR]
