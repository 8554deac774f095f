"""Requirements: their units, and how they grow after an interruption."""

import re
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.task import Task

Rqmt = dict[str, Any]

_GIB_PER_UNIT = {"K": 1024**-2, "M": 1024**-1, "G": 1, "T": 1024, "": 1}


def to_gib(memory: Any) -> float:
    """From a number of GiB, or a text such as "512M"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:E-?\d+)?|\.\d+) *([KMGT]?)(?:I?B)?", str(memory).strip().upper())
    if not match:
        raise SisyphusError(f"The requirement mem={memory!r} is neither a number of GiB nor a size such as '512M'.")
    return float(match[1]) * _GIB_PER_UNIT[match[2]]


def to_hours(time: Any) -> float:
    """From a number of hours, or a text such as "1:30:00"."""
    try:
        parts = [float(part) for part in str(time).split(":")]
    except ValueError:
        parts = []
    if len(parts) not in (1, 3) or min(parts) < 0:
        raise SisyphusError(f"The requirement time={time!r} is neither a number of hours nor 'H:M:S'.")
    return sum(part / 60**place for place, part in enumerate(parts))


def normalised(rqmt: Rqmt) -> Rqmt:
    """With `mem` in GiB and `time` in hours."""
    for name in ("cpu", "gpu", "multi_node_slots"):
        if isinstance(rqmt.get(name), str):
            raise SisyphusError(f"The requirement {name}={rqmt[name]!r} must be a number.")
    converters = {"mem": to_gib, "time": to_hours}
    return {name: converters[name](value) if name in converters else value for name, value in rqmt.items()}


def next_rqmt(task: Task, wanted: Rqmt, submissions: list[Rqmt], last_usage: dict[str, Any] | None) -> Rqmt:
    """What to ask for now.

    Args:
        wanted: The recipe's requirements over the engine's defaults.
        submissions: Earlier ones. Amounts that were raised for them stay, unless the recipe's amount has changed.
        last_usage: What the attempt used that was just interrupted; None if there is none.
    """
    rqmt = dict(wanted)
    if submissions:
        wanted_then = submissions[-1].get("wanted", submissions[0])  # RWTH's Sisyphus does not record it
        edited = {name for name in wanted if wanted[name] != wanted_then.get(name)}
        amounts = {name for name, value in wanted.items() if isinstance(value, (int, float))}
        rqmt |= {name: submissions[-1][name] for name in (amounts - edited) & submissions[-1].keys()}
        if last_usage is not None:
            update = task._update_rqmt or gs.update_engine_rqmt
            rqmt |= update(last_rqmt=dict(rqmt), last_usage=last_usage)
            rqmt |= {name: wanted[name] for name in edited}
    return normalised(gs.check_engine_limits(normalised(rqmt), task))
