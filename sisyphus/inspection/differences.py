"""Where the arguments of two jobs differ, and which of those differences bear on the id."""

import copy
import difflib
import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from sisyphus.inspection.values import Value, scalar_text
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath, Path

_ABSENT = object()


class Difference(NamedTuple):
    """`old` or `new` is None where only the other job has the argument, key or element."""

    steps: tuple[str, ...]
    old: Value | None
    new: Value | None


def differences(old: Value | None, new: Value | None, steps: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Each at the deepest place that both values have."""
    if old is None or new is None:
        yield Difference(steps, old, new)
    elif old.fingerprint == new.fingerprint or old.alternative == new.text:
        return
    elif old.is_sequence() and new.is_sequence():
        if old.text != new.text:
            yield Difference(steps, Value(f"a {old.text}"), Value(f"a {new.text}"))
        for step, old_part, new_part in _aligned(list(old.parts.values()), list(new.parts.values())):
            yield from differences(old_part, new_part, (*steps, step))
    elif old.text == new.text and (old.parts or new.parts) and not _only_constructed(new):
        for step in new.parts | old.parts:
            yield from differences(old.parts.get(step), new.parts.get(step), (*steps, step))
    else:
        yield Difference(steps, old, new)


def _only_constructed(value: Value) -> bool:
    """Such as `Fraction(1, 3)`, which is best shown whole."""
    return bool(value.parts) and all(step[0] == "(" and part.plain is not ... for step, part in value.parts.items())


def _aligned(old: list[Value], new: list[Value]) -> Iterator[tuple[str, Value | None, Value | None]]:
    """Pairs the elements, so that one insertion is not taken for a change of all that follow."""
    stretches = [(0, len(old), 0, len(new))]
    if len(old) != len(new):
        matcher = difflib.SequenceMatcher(None, [v.fingerprint for v in old], [v.fingerprint for v in new])
        stretches = [opcode[1:] for opcode in matcher.get_opcodes()]
    for old_start, old_end, new_start, new_end in stretches:
        shared = min(old_end - old_start, new_end - new_start)
        yield from ((f"[{new_start + i}]", old[old_start + i], new[new_start + i]) for i in range(shared))
        yield from ((f"[{index}]", None, new[index]) for index in range(new_start + shared, new_end))
        yield from ((f"[{index}]", old[index], None) for index in range(old_start + shared, old_end))


def affects_id(job: Job, difference: Difference) -> bool:
    """Undoes the difference in a copy of the arguments, and hashes that. In doubt, the answer is yes.

    No rule can tell, since `Job.hash` and any argument's `_sis_hash` are free to leave things out.
    """
    for undo in (_old_value, _other_value):
        try:
            changed = _replaced(types.SimpleNamespace(**job._sis_kwargs), difference.steps, difference, undo)
            return _hash(type(job), vars(changed)) != _present_hash(job)
        except Exception:  # the job's own code has refused the value
            continue
    return True


@functools.lru_cache(maxsize=64)
def _present_hash(job: Job) -> str:
    """Not that of its id, since `__init__` may have changed the arguments."""
    return _hash(type(job), job._sis_kwargs)


def _hash(cls: Any, arguments: dict[str, Any]) -> str:
    """A `hash` method of the user's may change what it is given."""
    is_ours = getattr(cls.hash, "__func__", None) is vars(Job)["hash"].__func__
    return cls.hash(arguments if is_ours else copy.deepcopy(arguments))


def _old_value(current: Any, old: Value | None) -> Any:
    if old is None:
        return _ABSENT
    if old.text in ("a list", "a tuple"):
        return list(current) if old.text == "a list" else tuple(current)
    return _other_value(current, old) if old.plain is ... else copy.deepcopy(old.plain)


def _other_value(current: Any, old: Value | None) -> Any:
    return Path("another file") if isinstance(current, AbstractPath) else "another value"


def _replaced(value: Any, steps: tuple[str, ...], difference: Difference, undo: Any) -> Any:
    """Copies each container on the way, since other arguments may share it."""
    if not steps:
        return undo(value, difference.old)
    step, rest = steps[0], steps[1:]
    if type(value) in (list, tuple):
        elements, index = list(value), int(step[1:-1])
        if not rest and difference.new is None:
            elements.insert(index, _ABSENT)
        elements[index] = _replaced(elements[index], rest, difference, undo)
        return type(value)(element for element in elements if element is not _ABSENT)
    original, value = value, copy.copy(value)
    if value is original:
        raise TypeError("It cannot be copied, and the job's own arguments must stay as they are.")
    members = vars(value) if step.startswith(".") else value
    key = step[1:] if step.startswith(".") else _key(members, step)
    if difference.new is not None and key not in members:
        raise KeyError(step)
    members[key] = _replaced(members.get(key), rest, difference, undo)
    if members[key] is _ABSENT:
        del members[key]
    return value


def _key(mapping: dict[Any, Any], step: str) -> Any:
    """The key that is written as `step`. One that the mapping lacks is taken to be a string."""
    return next((key for key in mapping if f"[{scalar_text(key)}]" == step), step[2:-2])
