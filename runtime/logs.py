"""Where the log goes. Modules write to `logging.getLogger(__name__)`."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

_LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.INFO, logging.DEBUG, logging.DEBUG)


def start_logging(verbosity: int = 3, files: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Log to standard error, and append to each of `files`."""
    handlers: list[logging.Handler] = [logging.StreamHandler(sys.stderr)]
    for file in files:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(file, encoding="utf-8"))
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=handlers, force=True)
    logging.getLogger("runtime").setLevel(_LEVELS[verbosity])
