"""Mistakes that a user can put right, and how they are shown."""

import difflib
import errno
import os
import re
import sys
import traceback

_PACKAGE_FOLDER = os.path.dirname(os.path.abspath(__file__))


class SisyphusError(Exception):
    """Names the cause and the remedy. Shown without a traceback, like any exception with a true `user_error`."""

    user_error = True


class HashError(SisyphusError, TypeError):
    """A value has no hash that would be the same in the next run."""


class NoSuchConfig(SisyphusError):
    """The file or function that a config's name stands for is not there."""


class VariableNotSet(SisyphusError):
    """A Variable was read before its job wrote it."""


def describe(error: BaseException, setup_folder: str) -> str:
    """One message with the user's file and line for a user error; for any other, a traceback without our frames."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not _is_machinery(frame.filename)]
    if not getattr(error, "user_error", False):
        if frames or isinstance(error, SyntaxError):
            report.stack = traceback.StackSummary.from_list(frames)
        return "".join(report.format()).rstrip()
    own = [frame for frame in frames if is_users_file(frame.filename, setup_folder)]
    if not own:
        return str(error)
    return f"{os.path.relpath(own[-1].filename, setup_folder)}:{own[-1].lineno}: {error}"


def describe_briefly(error: BaseException, setup_folder: str) -> str:
    """For errors of a command: the message, the user's line that caused it, and the user's lines that led there.

    What neither the user's code nor the system is behind is a fault of ours, and keeps its traceback.
    """
    frames = traceback.extract_tb(error.__traceback__)
    message = _message(error)
    if isinstance(error, SyntaxError) and is_users_file(error.filename or "", setup_folder):
        frames.append(traceback.FrameSummary(error.filename or "", error.lineno, "", line=error.text))
        message = f"{type(error).__name__}: {error.msg}"
    own = [frame for frame in reversed(frames) if is_users_file(frame.filename, setup_folder)]
    sources = {f"{os.path.relpath(frame.filename, setup_folder)}:{frame.lineno}": frame.line for frame in own}
    if not sources:
        is_expected = getattr(error, "user_error", False) or isinstance(error, OSError)
        return message if is_expected else describe(error, setup_folder)
    (place, source), *callers = sources.items()
    lines = [f"{place}: {message}", f"    {source}"]
    for place, source in callers:
        lines += [f"  called from {place}", f"    {source}"]
    return "\n".join(lines)


def _message(error: BaseException) -> str:
    if getattr(error, "user_error", False):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        is_refusal = error.errno in (errno.EACCES, errno.EROFS)
        advice = " Change the permissions, or work in a folder of your own." if is_refusal else ""
        return f"{error.filename}: {error.strerror}.{advice}"
    if isinstance(error, ImportError) and (absent := re.match(r"cannot import name '(\w+)'", str(error))):
        exported = getattr(sys.modules.get(error.name or ""), "__all__", ())
        if near := difflib.get_close_matches(absent[1], exported, n=1):
            return f"{error.name} has no {absent[1]!r}. Did you mean {near[0]!r}?"
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _is_machinery(filename: str) -> bool:
    in_library = os.path.basename(os.path.dirname(filename)) in ("asyncio", "importlib")
    return in_library or filename.startswith((_PACKAGE_FOLDER + os.sep, "<frozen "))


def is_users_file(filename: str, setup_folder: str) -> bool:
    """The setup folder may be our checkout, or hold the virtual environment: neither is the user's code."""
    ours = tuple(os.path.join(os.path.dirname(_PACKAGE_FOLDER), name, "") for name in ("jobs", "runtime"))
    return filename.startswith(setup_folder + os.sep) and not filename.startswith(ours) and "-packages" not in filename
