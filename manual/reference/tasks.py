"""The keys of config files, by task."""

import dataclasses
import importlib
from typing import Any

from manual.reference import source
from manual.reference.entries import Entry, Page, Row, Table
from manual.reference.fields import field_rows, literal
from manual.reference.job_classes import config_class, job_classes
from manual.reference.spec_classes import spec_entry
from runtime import specs
from runtime.specs._base import KINDS, field_types
from runtime.specs.configs import Config, config_classes
from runtime.specs.configs.flat_keys import FLAT_KEYS
from runtime.specs.configs.models import ModelConfig
from runtime.specs.configs.training import TrainConfig

_MADE_BY_THE_LOADER = ("config", "function", "reload")
"""The tasks that "config:NAME" and "module:function" come to, and a key that no file sets."""

_INTRODUCTION = """\
The key `task` chooses what [`merope run`](../runtime.md) does, and is `"train"` unless set. A job's `output/config.py`
is an example with every default spelled out. A job can set the keys that are not hashed with `set_options`."""


def pages() -> list[Page]:
    tasks = [cls for task, cls in sorted(config_classes().items()) if task not in _MADE_BY_THE_LOADER]
    tasks = sorted(filter(source.is_ours, tasks), key=lambda cls: cls is not TrainConfig)
    sections = {
        "Keys of all tasks": [
            Entry("Common keys", "Every task takes these.", tables=[Table("Key", field_rows(Config))])
        ],
        "Tasks that run a model": [_task(cls) for cls in tasks if issubclass(cls, ModelConfig)],
        "Other tasks": [_task(cls) for cls in tasks if not issubclass(cls, ModelConfig)],
        "Values that are written as dicts": [spec_entry(cls) for cls in _private_specs()],
    }
    return [Page("tasks", "Tasks and their keys", _INTRODUCTION, sections), _returnn_page()]


def _task(cls: type[Config]) -> Entry:
    """A task without a description has that of its job, and a key that of the job's argument of its name."""
    jobs = [job for job in job_classes() if config_class(job) is cls]
    of_jobs = {row.name: row.description for job in jobs for row in field_rows(job)}
    base = TrainConfig if issubclass(cls, TrainConfig) and cls is not TrainConfig else Config
    rows = [
        dataclasses.replace(row, description=row.description or of_jobs.get(row.name, ""))
        for row in field_rows(cls)
        if row.name not in (*field_types(base), *_MADE_BY_THE_LOADER)
    ]
    summary = source.docstring(cls) or "".join(source.docstring(job).partition("\n\n")[0] for job in jobs[:1])
    return Entry(
        cls.task,
        summary + ("\n\nIt also takes the keys of the task `train`." if base is TrainConfig else ""),
        names=[f"task {cls.task}", *([cls.task] if "_" in cls.task else [])],
        tables=[Table("Key", sorted(rows, key=lambda row: row.value != "required"))],
        facts={"Job": ", ".join(f"`{job.__name__}`" for job in jobs)},
    )


def _private_specs() -> list[type]:
    """Datasets, and the options of the server."""
    modules = ("runtime.specs.sources", "runtime.specs.configs.tools")
    classes = [cls for cls in KINDS.values() if cls.__module__ in modules and not issubclass(cls, Config)]
    return [cls for cls in classes if cls.__name__ not in specs.__all__]


def _returnn_page() -> Page:
    keys: Any = importlib.import_module("runtime.returnn.keys")
    flat = [Row(key, value=f"`{each.field}`") for key, each in FLAT_KEYS.items()]
    renamed = [Row(theirs, value=f"`{ours}`") for theirs, ours in keys.RENAMED.items()]
    fixed = [
        Row(key, value=", ".join(f"`{literal(value)}`" for value in allowed), description=remedy)
        for key, (allowed, remedy) in keys.FIXED.items()
    ]
    translated = sorted(set(keys.TRANSLATED) - set(keys.RENAMED))
    entries = [
        Entry("Flat keys", _FLAT_KEYS, tables=[Table("Key", flat, "Field of Training")]),
        Entry("Renamed keys", "These are other names of our keys.", tables=[Table("Key", renamed, "Read as")]),
        Entry("Translated keys", f"These are turned into our specs and keys: {_listed(translated)}."),
        Entry("Keys with a fixed value", "Any other value is refused.", tables=[Table("Key", fixed, "Allowed")]),
        Entry("Keys without effect", f"{_description(keys, 'WITHOUT_EFFECT')}\n\n{_listed(keys.WITHOUT_EFFECT)}."),
    ]
    introduction = (
        "The keys of RETURNN that `merope run` knows, beside [its own](tasks.md). See [the guide](../from-returnn.md)."
    )
    return Page("returnn-keys", "RETURNN's keys", introduction, {"": entries})


_FLAT_KEYS = """\
Each sets one field of the `Training` in the key `training`, as in `++num_epochs 3`. A `max_seqs` of -1 is no limit.
A name that the file itself reads is a mere variable."""


def _listed(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def _description(module: Any, name: str) -> str:
    found = source.constant(module, name)
    return found[1].description if found else ""
