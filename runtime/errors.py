"""Mistakes that a user can put right. The command line prints these as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class MeropeError(Exception):
    """Names the cause and the remedy."""

    user_error = True  # tells the manager to show the message in place of a traceback


class DataError(MeropeError, ValueError):
    """A data file is malformed, or does not fit another."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to the refusal of `word`: the nearest known name, or else all of them."""
    names = sorted(known)
    if near := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Known: {', '.join(names) or 'none'}."


def abridged(names: Iterable[str], limit: int = 10) -> str:
    """Names for a message: "a, b and 3 more"."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
