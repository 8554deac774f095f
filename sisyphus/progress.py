"""Log lines for loops that are usually instant, but take minutes in a large setup or on a slow disk."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_PERIOD = 5  # seconds


def with_progress(items: Collection[_Item], activity: str) -> Iterator[_Item]:
    """The items, with a count every few seconds. A list may grow meanwhile."""
    due = time.monotonic() + _PERIOD
    for done, item in enumerate(items):
        if time.monotonic() >= due:
            log.info(f"{activity}: {done} of {len(items)}")
            due = time.monotonic() + _PERIOD
        yield item
