"""A job's arguments as a tree of texts, which has the same form for a job of the graph and for one in a folder."""

import dataclasses
import decimal
import functools
import hashlib
import os
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.inspection.pickles import StandIn, as_if_saved, read_inert
from sisyphus.job import Job
from sisyphus.registry import created_jobs
from sisyphus.store.folders import folder_of, input_links, short_id
from sisyphus.store.workdir import link_name

_BRACKETS = {"list": ("[", "]"), "tuple": ("(", ")"), "dict": ("{", "}")}
_SCALARS = (str, int, float, bool, complex, bytes, type(None))
_LONGEST_SUMMARY = 100


@dataclasses.dataclass(eq=False)
class Value:
    #: All of a leaf, or the type's name of a value with parts.
    text: str
    #: By the step that leads to each: `.attribute`, `['key']`, `[0]`, or `(0)` for a constructor's argument.
    parts: "dict[str, Value]" = dataclasses.field(default_factory=dict)
    #: For a job or its output: the job's id, and the name of the output.
    job: str | None = None
    output: str = ""
    #: The original, if it is a scalar or a container of nothing else; otherwise `...`.
    plain: Any = ...
    #: A second text that it may have had. RWTH's Sisyphus does not save whether a file's name was relative.
    alternative: str | None = None

    @functools.cached_property
    def fingerprint(self) -> bytes:
        steps = sorted(self.parts)
        parts = b"".join([self.parts[step].fingerprint for step in steps])
        return hashlib.sha256(ascii((self.text, self.job, steps)).encode() + parts).digest()

    @functools.cached_property
    def summary(self) -> str:
        """One short line, except for a leaf, which is whole."""
        if not self.parts:
            return "".join(_BRACKETS.get(self.text, self.text))
        opening, closing = _BRACKETS.get(self.text, (f"{self.text}(", ")"))
        inner = ", ".join(self._heading(step) + part.summary for step, part in self.parts.items())
        return opening + (inner if len(inner) <= _LONGEST_SUMMARY else inner[:_LONGEST_SUMMARY] + "...") + closing

    @functools.cached_property
    def size(self) -> int:
        """Its leaves. An input counts double, since a whole job stands behind it."""
        return sum(part.size for part in self.parts.values()) or (2 if self.job else 1)

    def is_sequence(self) -> bool:
        return self.text in ("list", "tuple")

    def _heading(self, step: str) -> str:
        if self.is_sequence() or step.startswith("("):
            return ""
        return f"{step[1:]}=" if step.startswith(".") else f"{step[1:-1]}: "


def arguments_of(job_id: str) -> Value | None:
    return current_arguments(created_jobs[job_id]) if job_id in created_jobs else saved_arguments(job_id)


def current_arguments(job: Job) -> Value:
    builder = _Builder()
    return Value("arguments", {f".{name}": builder.build(_inert(value)) for name, value in job._sis_kwargs.items()})


def saved_arguments(job_id: str) -> Value | None:
    """None if the job has no folder, or no readable `job.save` in it."""
    try:
        job = read_inert(folder_of(job_id).saved_job())
        builder = _Builder(_work_folder_then(job), input_links(job_id))
        arguments = job.attributes()["_sis_kwargs"]
        return Value("arguments", {f".{name}": builder.build(value) for name, value in arguments.items()})
    except Exception:  # a damaged archive or pickle can raise anything
        return None


def output_names(job_id: str) -> list[str]:
    """Those that a job declares, or has declared when it was saved. RWTH's Sisyphus saves absolute ones."""
    if job_id in created_jobs:
        return list(created_jobs[job_id]._sis_outputs)
    try:
        names = read_inert(folder_of(job_id).saved_job()).attributes()["_sis_outputs"]
        return [name.split(f"{job_id}/output/")[-1] for name in names]
    except Exception:  # as for the arguments
        return []


def scalar_text(value: Any) -> str:
    """Small floats as people write learning rates."""
    if isinstance(value, float) and 0 < abs(value) < 0.01:
        return f"{decimal.Decimal(repr(value)):e}"
    return repr(value)


@functools.lru_cache(maxsize=1 << 14)
def _scalar(notation: str, value: Any) -> Value:
    """Jobs share most keys and numbers, and so their fingerprints. `notation` tells 1 from 1.0, and 0.0 from -0.0."""
    return Value(scalar_text(value), plain=value)


def _inert(value: Any) -> Any:
    try:
        return as_if_saved(value)
    except Exception:  # such as a lambda among arguments that are not hashed
        return f"<{type(value).__name__} that cannot be saved>"


def _work_folder_then(job: StandIn) -> str:
    """Where the work folder was when the job was saved, as its own outputs tell."""
    for output in job.attributes().get("_sis_outputs", {}).values():
        before, found, _ = output.attributes()["path"].partition(f"/{job.job_id()}/output/")
        if found:
            return before
    return os.path.join(gs.BASE_DIR, gs.WORK_DIR)


class _Builder:
    """Turns what `read_inert` returns into Values.

    Our pickled paths keep what was hashed for them. RWTH's keep only an absolute name, which is told apart by the
    `work_folder` of that time and the `input_links` of the job.
    """

    def __init__(self, work_folder: str = "", input_links: set[str] | None = None) -> None:
        self._work_folder = work_folder
        self._input_links = input_links or set()
        self._built: dict[int, tuple[Any, Value]] = {}  # with the original, so that its id is not used again

    def build(self, saved: Any) -> Value:
        if type(saved) in _SCALARS:
            return _scalar(repr(saved), saved)
        if id(saved) not in self._built:
            self._built[id(saved)] = saved, Value("<itself>")
            self._built[id(saved)] = saved, self._composite(saved)
        return self._built[id(saved)][1]

    def _composite(self, saved: Any) -> Value:
        if isinstance(saved, StandIn):
            return self._object(saved)
        if isinstance(saved, type):
            return Value(f"{saved.__module__}.{saved.__name__}")
        if isinstance(saved, (set, frozenset)):
            members = "{" + ", ".join(sorted(self.build(member).summary for member in saved)) + "}"
            return Value(members if saved and isinstance(saved, set) else f"{type(saved).__name__}({members})")
        parts = self._entries(saved) if isinstance(saved, dict) else self._entries(dict(enumerate(saved)))
        is_plain = all(part.plain is not ... for part in parts.values())
        return Value(type(saved).__name__, parts, plain=saved if is_plain else ...)

    def _entries(self, entries: dict[Any, Any]) -> dict[str, Value]:
        return {f"[{self.build(key).summary}]": self.build(value) for key, value in entries.items()}

    def _object(self, saved: StandIn) -> Value:
        attributes = saved.attributes()
        if job_id := saved.job_id():
            return Value(short_id(job_id), job=job_id)
        if {"path", "creator"} <= attributes.keys():
            return self._path(attributes["path"], attributes.get("_hash_overwrite"))
        parts = {f"({index})": self.build(value) for index, value in enumerate(saved.args)}
        parts |= {f".{name}": self.build(value) for name, value in attributes.items() if str(name)[:5] != "_sis_"}
        parts |= self._entries(saved.entries) | self._entries(dict(enumerate(saved.elements)))
        kind = type(saved).__name__
        if kind == "getattr":  # a member of an enum, or a method
            return Value(f"{parts['(0)'].summary}.{saved.args[1]}")
        if kind in ("PosixPath", "PurePosixPath"):
            return Value(f"{kind}({os.path.join('', *saved.args)!r})")
        return Value(kind if parts else f"{kind}()", parts)

    def _path(self, location: str, hashed: tuple[Any, str] | None) -> Value:
        creator, name = hashed or self._guess_origin(location)
        if creator is None:
            return Value(f"Path({name!r})", alternative=None if hashed else f"Path({location!r})")
        job_id = str(creator.job_id() if isinstance(creator, StandIn) else creator).removesuffix("/output")
        return Value(f"{short_id(job_id)}/{name}", job=job_id, output=name)

    def _guess_origin(self, location: str) -> tuple[str | None, str]:
        inside = location.removeprefix(self._work_folder + "/")
        module_and_class, dot, rest = inside.partition(".")
        digest, found, name = rest.partition("/output/")
        job_id = module_and_class + dot + digest
        if inside != location and found and (not self._input_links or link_name(job_id) in self._input_links):
            return job_id, name
        return None, location.removeprefix(self._work_folder.removesuffix(gs.WORK_DIR))
