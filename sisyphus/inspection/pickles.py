"""Reads pickles without importing or calling anything that they name.

An old `job.save` may name classes that have been renamed or deleted, or that only RWTH's Sisyphus has.
"""

import io
import pickle
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from sisyphus.job import Job

if TYPE_CHECKING:
    from typing import Self


class StandIn:
    """Takes what a pickle gives to an object. A subclass, named as the original, stands for a class or function."""

    args: tuple
    state: Any
    entries: dict[Any, Any]
    elements: list[Any]

    def __new__(cls, *args: Any, **keywords: Any) -> "Self":
        self = super().__new__(cls)
        self.args, self.state, self.entries, self.elements = args, None, keywords, []
        return self

    def __call__(self, *args: Any) -> "StandIn":
        return type(self)(*self.args, *args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, elements: Iterable[Any]) -> None:
        self.elements += elements

    def attributes(self) -> dict[Any, Any]:
        """An object with slots has a pair of dicts as its state."""
        halves = self.state if isinstance(self.state, tuple) else (self.state,)
        if not all(half is None or isinstance(half, dict) for half in halves):
            return {"state": self.state}
        return {name: value for half in halves for name, value in (half or {}).items()}

    def job_id(self) -> str | None:
        """None unless this is a job. The second name is RWTH's."""
        attributes = self.attributes()
        return attributes.get("_sis_job_id") or attributes.get("_sis_id_cache")


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[StandIn]:
        return type(name, (StandIn,), {"__module__": module})

    def persistent_load(self, job_id: str) -> StandIn:
        job = StandIn()
        job.state = {"_sis_job_id": job_id}
        return job


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        """Of a job, only the id matters. It may hold a chain of others that is too long to pickle."""
        return value.job_id() if isinstance(value, Job) else None


def read_inert(pickled: bytes) -> Any:
    return _Reader(io.BytesIO(pickled)).load()


def as_if_saved(value: Any) -> Any:
    """What `read_inert` would make of the value, had a job been saved with it."""
    buffer = io.BytesIO()
    _Writer(buffer).dump(value)
    return read_inert(buffer.getvalue())
