"""Going on with smaller batches when one does not fit into memory. No result depends on its batch."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from runtime.errors import MeropeError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


def halving(work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]) -> list[Result]:
    """`work(items)`, which gives one result for each item; or, if memory runs out, the same in halves."""
    try:
        return list(work(items))
    except (MemoryError, RuntimeError) as error:
        if not _is_out_of_memory(error):
            raise
    # Only here, outside the handler, has the traceback let go of the failed attempt's tensors.
    if len(items) == 1:
        raise MeropeError(
            f"There is not enough memory for {str(items[0])[:100]!r}, even alone. "
            "Cut long utterances into segments, use a smaller beam, or ask for more memory."
        )
    log.warning("Out of memory with a batch of %d, so it is halved. A lower batch_size would avoid this.", len(items))
    torch.cuda.empty_cache()
    middle = len(items) // 2
    return halving(work, items[:middle]) + halving(work, items[middle:])


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch raises a plain RuntimeError."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)
