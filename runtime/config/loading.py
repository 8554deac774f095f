"""From config files to the validated config of one task."""

import difflib
import functools
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from runtime.config.dialect import Dialect
from runtime.config.files import ConfigFiles
from runtime.config.function_task import gather_arguments
from runtime.errors import suggestion
from runtime.formats.text import FilePath
from runtime.specs import Ref, SpecError, Training
from runtime.specs._kinds import as_recorded
from runtime.specs._types import coerce
from runtime.specs.configs import Config, config_classes
from runtime.specs.configs.analyze_data import AnalyzeDataConfig
from runtime.specs.configs.flat_keys import FLAT_KEYS
from runtime.specs.configs.function import FunctionConfig, names_function
from runtime.specs.configs.hyper_params import HyperParamConfig
from runtime.specs.configs.models import ModelConfig
from runtime.specs.configs.nop import CallConfig, NopConfig
from runtime.specs.configs.training import CleanupConfig

log = logging.getLogger(__name__)

_EXPERIMENT_TASKS = (ModelConfig, AnalyzeDataConfig, CleanupConfig)
"""One config can hold the keys of all these, and choose between them with `++task`."""


def load_config(
    files: Sequence[FilePath], overrides: Mapping[str, str] | None = None, dialect: Dialect | None = None
) -> Config:
    """Execute the files in one namespace, and check the result against the keys of its task.

    `overrides` hold text, as it follows `++key` on the command line.
    """
    dialect = dialect or Dialect()
    source = ConfigFiles(files, overrides or {}, dialect)
    keys = source.values
    cls = _choose_task(keys, source)
    own, related = cls.key_types(), _related_tasks(cls)
    if related:
        _drop_training_variables(keys, source, own)
        dialect.translate(keys, own, source.is_read)
    others = {key: value for key, value in keys.items() if key not in own and not source.is_read(key)}
    unused = _check_other_keys(others, cls, related, dialect)
    if keys.get("provenance"):  # a job writes every key, so only an override can be a mistake
        unused = [key for key in unused if key in (overrides or {})]
    if unused and not issubclass(cls, NopConfig | CallConfig):
        log.info("The task %s does not use %s", cls.task, ", ".join(unused))
    if absent := [dialect.spellings.get(key, key) for key in cls.absent_keys(keys)]:
        raise SpecError(f"The task {cls.task!r} needs a value for {', '.join(absent)}")
    config = cls.from_keys({key: keys[key] for key in own if key in keys})
    if config.kinds is not None or config.provenance is not None:  # a job wrote it
        config = as_recorded(config.replace(kinds=None), config.kinds, os.fspath(files[0]))
    if isinstance(config, HyperParamConfig) and (variables := config.variables()):
        for name in variables:
            if name not in source.values or not (source.is_read(name) or name in dialect.keys):
                raise SpecError(f"hyper_params names {name!r}, which the config must set and use, or have as a key")
        return config.replace(reload=functools.partial(_reload, files, overrides or {}, dialect))
    return config


def _reload(
    files: Sequence[FilePath], overrides: Mapping[str, str], dialect: Dialect, variables: Mapping[str, object]
) -> Config:
    texts = {name: value if isinstance(value, str) else repr(value) for name, value in variables.items()}
    return load_config(files, {**overrides, **texts}, dialect)


def _choose_task(keys: dict[str, Any], source: ConfigFiles) -> type[Config]:
    classes = config_classes()
    task = coerce(keys.pop("task", "train"), str | Ref, "task")
    if names_function(task):
        task = Ref(task, version=1)
    if isinstance(task, Ref):
        gather_arguments(task, keys, source)
        return FunctionConfig
    prefix, colon, name = task.partition(":")
    if colon and prefix in ("config", "optional-config"):
        if not callable(function := keys.get(name)) and (prefix == "config" or function is not None):
            functions = [key for key, value in keys.items() if callable(value) and key != "cf"]
            raise SpecError(f"The config has no function {name!r}. {suggestion(name, functions)}")
        keys.update(function_name=name, function_to_call=function)
        return CallConfig
    if (task := source.dialect.task_name(task, keys)) not in classes:
        raise SpecError(f"There is no task {task!r}. {suggestion(task, [*classes, *source.dialect.task_aliases])}")
    return classes[task]


def _related_tasks(cls: type[Config]) -> list[type[Config]]:
    """The tasks whose keys may stand beside those of `cls`."""
    classes = list(config_classes().values())
    if issubclass(cls, NopConfig | CallConfig):
        return classes
    experiment: list[type[Config]] = [other for other in classes if issubclass(other, _EXPERIMENT_TASKS)]
    return experiment if cls in experiment else []


def _drop_training_variables(keys: dict[str, Any], source: ConfigFiles, own: Mapping[str, Any]) -> None:
    """In `training = Training(epochs=2 * num_epochs, ...)`, the flat key is a mere variable.

    In a file of flat keys, so is a `training` that the file itself reads, or that is a function.
    """
    if "training" not in keys:
        return
    has_flat_keys = all(key in keys and not source.is_read(key) for key in ("num_epochs", "optimizer"))
    is_spec = isinstance(keys["training"], Training)
    if callable(keys["training"]) or (source.is_read("training") and (has_flat_keys or not is_spec)):
        del keys["training"]
    elif "training" in own:
        for key in filter(source.is_read, FLAT_KEYS):
            keys.pop(key, None)
    elif is_spec and "random_seed" in own:
        keys.setdefault("random_seed", keys["training"].seed)


def _check_other_keys(
    others: Mapping[str, Any], cls: type[Config], related: Sequence[type[Config]], dialect: Dialect
) -> list[str]:
    """Those that are keys of related tasks. All faults are told at once, since an old config can have many."""
    unused, faults = [], []
    for key, value in others.items():
        try:
            unused += [key] if _check_other_key(key, value, cls, related, dialect) else []
        except SpecError as error:
            faults.append(str(error))
    if faults:
        raise SpecError("\n  ".join(faults))
    return unused


def _check_other_key(
    key: str, value: object, cls: type[Config], related: Sequence[type[Config]], dialect: Dialect
) -> bool:
    """Whether `key`, which nothing reads, is a valid key of a related task. If not, it must be a function."""
    if hints := [other.key_types()[key] for other in related if key in other.key_types()]:
        _require_any(value, hints, key)
        return True
    if callable(value):
        if not (related and (near := difflib.get_close_matches(key, dialect.function_keys, n=1, cutoff=0.9))):
            return False
        raise SpecError(f"Nothing calls the function {key!r}. Did you mean {near[0]!r}?")
    known = {*cls.key_types(), *(name for other in related for name in other.key_types())}
    near = difflib.get_close_matches(key, [*known, *(dialect.keys if related else ())], n=1)
    advice = f"Did you mean {near[0]!r}?" if near else "If it is a variable of your own, begin its name with _."
    raise SpecError(f"The task {cls.task!r} has no key {key!r}. {advice}")


def _require_any(value: object, hints: Sequence[Any], key: str) -> None:
    errors = []
    for hint in hints:
        try:
            coerce(value, hint, key)
            return
        except SpecError as error:
            errors.append(error)
    raise errors[0]
