"""In a config for RETURNN, any name may be a variable, which other modules read through `get_global_config()`."""

import difflib
import logging
from collections.abc import Callable, Mapping
from typing import Any

from runtime.returnn.keys import TRANSLATED
from runtime.specs import SpecError
from runtime.specs._types import coerce
from runtime.specs.configs import config_classes

log = logging.getLogger(__name__)

_OURS_ONLY = (
    *("batch_seconds", "corpus", "freeze", "kinds", "model_def", "nodes", "num_workers", "partition_epoch"),
    *("schedule", "search", "setup", "speed_perturbation", "training", "vocabulary", "world_size"),
)
"""Keys of ours that RETURNN lacks, and that are likely names of variables."""


def drop_namesakes(keys: dict[str, Any], own: Mapping[str, Any], is_read: Callable[[str], bool]) -> None:
    """Such a name stays a key only if the files do not use it themselves, and its value fits."""
    for name in _OURS_ONLY:
        if name in keys and (name not in own or is_read(name) or not _fits(keys[name], own[name])):
            del keys[name]


def drop_others(keys: dict[str, Any], own: Mapping[str, Any], is_read: Callable[[str], bool]) -> None:
    """Leave the task's own keys. Of the rest, those that nothing is known to use are named."""
    others = {name: keys.pop(name) for name in list(keys) if name not in own}
    known = {*TRANSLATED, *(name for cls in config_classes().values() for name in cls.key_types())}
    unknown = []
    for name, value in others.items():
        if name not in known and name != "config" and not is_read(name) and not callable(value):
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
            unknown.append(f"{name} (did you mean {near[0]}?)" if near else name)
    if unknown:
        log.warning("These are no keys, and count only where your own code reads them: %s", ", ".join(unknown))


def _fits(value: object, hint: Any) -> bool:
    try:
        coerce(value, hint, "")
    except SpecError:
        return False
    return True
