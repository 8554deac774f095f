"""The settings GPUS and RESOURCES: what this site's jobs ask for."""

import difflib
import functools
import logging
from collections.abc import Mapping
from typing import Any

from jobs import _gpu
from jobs._launcher import JobError
from sisyphus import gs

log = logging.getLogger(__name__)

_LOOKALIKES = {"cpus": "cpu", "cores": "cpu", "gpus": "gpu", "memory": "mem", "hours": "time"}


def site_gpus() -> int:
    """For each job that runs a model."""
    gpus = getattr(gs, "GPUS", 0)
    if gpus is None:
        return int(_gpu.exists_where_jobs_run())
    if not isinstance(gpus, int) or gpus < 0:
        raise JobError(f"The setting GPUS must be None, 0, 1 or more, not {gpus!r}. See settings.py and SIS_GPUS.")
    return int(gpus)


def site_rqmt(job_class: type, base: type) -> Mapping[str, Any]:
    """The entry of `job_class`. Any subclass of `base` may have one."""
    resources = getattr(gs, "RESOURCES", {})
    if not isinstance(resources, Mapping) or not all(isinstance(rqmt, Mapping) for rqmt in resources.values()):
        raise JobError('RESOURCES in settings.py must hold a dict for each class, as in {"Train": {"mem": 16}}.')
    _warn_of_typos(tuple((name, tuple(rqmt)) for name, rqmt in resources.items()), base)
    return resources.get(job_class.__name__, {})


@functools.cache
def _warn_of_typos(entries: tuple[tuple[str, tuple[str, ...]], ...], base: type) -> None:
    """No more than warnings: another config may define such a class, and an engine may know such a key."""
    classes = _subclass_names(base)
    for name, keys in entries:
        if name not in classes and (near := difflib.get_close_matches(str(name), classes, n=1, cutoff=0.8)):
            log.warning(f"Warning: RESOURCES in settings.py names {name!r}. Did you mean {near[0]!r}?")
        for key in keys:
            if key in _LOOKALIKES:
                log.warning(f"Warning: RESOURCES[{name!r}] in settings.py has {key!r}. Write {_LOOKALIKES[key]!r}.")


def _subclass_names(base: type) -> set[str]:
    subclasses: list[type] = base.__subclasses__()
    return {name for subclass in subclasses for name in (subclass.__name__, *_subclass_names(subclass))}
