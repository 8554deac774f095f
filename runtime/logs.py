"""Where the log goes. Modules write to `logging.getLogger(__name__)`."""

import contextlib
import logging
import logging.handlers
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.INFO, logging.DEBUG, logging.DEBUG)

batch_log = logging.getLogger("merope.batches")
memory_log = logging.getLogger("merope.memory")
"""These two have a key each that switches them on, whatever the verbosity."""


def start_logging(verbosity: int = 3, files: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Log to standard error, and append to each of `files`."""
    handlers: list[logging.Handler] = [logging.StreamHandler(sys.stderr)]
    for file in files:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(file, encoding="utf-8", errors="backslashreplace"))
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=handlers, force=True)
    logging.getLogger("runtime").setLevel(_LEVELS[verbosity])


@contextlib.contextmanager
def held_back() -> Iterator[list[logging.LogRecord]]:
    """Collect what is logged while a config is read, since the config says where the log goes."""
    logger, handler = logging.getLogger("runtime"), logging.handlers.BufferingHandler(sys.maxsize)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
