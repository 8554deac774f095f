"""Named groups of jobs, for display. They have no effect on ids or on what runs."""

import contextvars
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sisyphus.hash import sis_hash_helper

if TYPE_CHECKING:
    from typing import Self

    from sisyphus.job import Job

# A context variable, so that each async config has its own.
active_block: "contextvars.ContextVar[Block | None]" = contextvars.ContextVar("active_block", default=None)
root_blocks: "list[Block]" = []


class Block:
    """Collects the jobs that are created under `with tk.block("name"):`, or in a function under `@tk.block()`.

    With `cache`, a decorated function runs once for equal arguments.
    """

    def __init__(self, name: str | None = None, cache: bool = False) -> None:
        self.name = name
        self.cache = cache
        self.children: list[Block] = []
        self.jobs: dict[str, Job] = {}
        self._outer: list[Block | None] = []

    def __enter__(self) -> "Self":
        outer = active_block.get()
        siblings = outer.children if outer else root_blocks
        siblings.append(self)
        self._outer.append(outer)
        active_block.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        active_block.set(self._outer.pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        results: dict[bytes, Any] = {}

        @functools.wraps(function)
        def in_block(*args: Any, **kwargs: Any) -> Any:
            with Block(self.name or function.__name__):
                if not self.cache:
                    return function(*args, **kwargs)
                key = sis_hash_helper((args, kwargs))
                if key not in results:
                    results[key] = function(*args, **kwargs)
                return results[key]

        return in_block

    def __repr__(self) -> str:
        return f"<Block {self.name}>"
