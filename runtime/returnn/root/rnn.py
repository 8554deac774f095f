"""`merope run`, where i6_core's jobs expect RETURNN."""

import importlib
import sys

from runtime.cli import main
from runtime.returnn import imports

if __name__ == "__main__":
    imports.provide()
    importlib.import_module("returnn")  # which tells the loader whom the config was written for
    sys.argv.insert(1, "run")
    sys.exit(main())
