"""The fields of a job, a spec or a config, as rows."""

from pathlib import Path

from manual.reference import source
from manual.reference.entries import Row
from runtime.specs import Spec
from runtime.specs._base import field_defaults, field_types, field_values
from runtime.specs.configs import unhashed_keys

UNHASHED = "Not hashed."


def field_rows(cls: type) -> list[Row]:
    """With the inherited ones."""
    written, defaults, unhashed = source.attributes(cls), field_defaults(cls), unhashed_keys(cls)
    return [
        Row(
            name,
            source.unwrapped(written[name].annotation, "Unhashed"),
            f"`{literal(defaults[name])}`" if name in defaults else "required",
            f"{written[name].description} {UNHASHED if name in unhashed else ''}".strip(),
        )
        for name in field_types(cls)
    ]


def literal(value: object) -> str:
    """As one would write it: a spec has only the fields that differ from their defaults."""
    if isinstance(value, Spec):
        cls: type = type(value)
        defaults = field_defaults(cls)
        changed = {name: item for name, item in field_values(value).items() if item != defaults.get(name, ...)}
        return f"{cls.__name__}({', '.join(f'{name}={literal(item)}' for name, item in changed.items())})"
    if isinstance(value, str | Path):
        return f'"{repr(str(value))[1:-1]}"'
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    return repr(value)
