"""Progress lines in the log, for loops that can take long."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 10


def with_progress(
    items: Iterable[Item], what: str, total: float | None = None, size: Callable[[Item], float] = lambda _: 1
) -> Iterator[Item]:
    """Yields `items`, and logs how many of `what`, such as "sentences", are done. A quick loop logs nothing.

    Each item counts as its `size`. Given their `total`, the line has a percentage and the time that remains.
    """
    done = 0.0
    started = reported = time.monotonic()
    for item in items:
        yield item
        done += size(item)
        if (now := time.monotonic()) > reported + _SECONDS_BETWEEN_LINES and done:
            reported = now
            if total is None:
                log.info("%s %s so far", f"{done:,.0f}", what)
            else:
                log.info(
                    "%.0f%% of the %s, %.0f s to go", 100 * done / total, what, (now - started) * (total / done - 1)
                )
