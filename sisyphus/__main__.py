"""`python -m sisyphus`. Workers run this file by its path, so that they import the same package as their manager."""

import importlib.util
import os
import sys


def _prefer_this_copy() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    # Python has put this folder first, where our modules would hide others of their names.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    found = importlib.util.find_spec("sisyphus")
    if found is None or found.origin != os.path.join(folder, "__init__.py"):
        sys.path.insert(0, os.path.dirname(folder))


if __name__ == "__main__":
    if not __package__:
        _prefer_this_copy()
    from sisyphus.cli import main

    sys.exit(main())
