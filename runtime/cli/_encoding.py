"""The encodings of a text file that a command reads, and of its output."""

import codecs
import io
import json
import sys


def escape_what_stdout_lacks() -> None:
    """Where the output is not UTF-8, other characters are written as JSON escapes them, so that JSON stays valid."""
    if isinstance(sys.stdout, io.TextIOWrapper) and codecs.lookup(sys.stdout.encoding).name != "utf-8":
        codecs.register_error("jsonreplace", _escape)
        sys.stdout.reconfigure(errors="jsonreplace")


def _escape(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def encoding(name: str) -> str:
    """A `type` for argparse, which reports a ValueError as an "invalid encoding value"."""
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name
