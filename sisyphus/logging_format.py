"""Coloured logging, for the scripts of RWTH's recipes."""

import logging

_RED, _YELLOW, _RESET = "\x1b[31m", "\x1b[33m", "\x1b[0m"


def add_coloring_to_logging() -> None:
    """From now on, warnings are yellow and errors red, in all handlers that write to a terminal."""
    logging.StreamHandler.format = _format  # type: ignore[method-assign, assignment]


def _format(self: logging.StreamHandler, record: logging.LogRecord) -> str:
    text = logging.Handler.format(self, record)
    if record.levelno < logging.WARNING or not (hasattr(self.stream, "isatty") and self.stream.isatty()):
        return text
    return f"{_RED if record.levelno >= logging.ERROR else _YELLOW}{text}{_RESET}"
