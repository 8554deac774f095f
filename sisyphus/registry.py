"""The jobs of this process."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sisyphus.job import Job

#: Every job of this process by id, whether or not a target needs it.
created_jobs: "dict[str, Job]" = {}
#: Those that a call with the same id returns. RWTH's recipes take stand-ins out of it, which stay in the graph.
reusable_jobs: "dict[str, Job]" = {}
#: Jobs that have gained an alias, or a prefix for theirs, since a manager last looked.
newly_aliased: "list[Job]" = []
#: The `worker_wrapper` that was set when a job was created, if any. Not in the job, since it need not be picklable.
worker_wrappers: dict[str, Callable[..., list[str]]] = {}
