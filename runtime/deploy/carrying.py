"""Specs that travel with a model folder or an export, together with the files that they name."""

import itertools
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from runtime.errors import DataError, MeropeError
from runtime.specs import Ref, Search, Spec
from runtime.specs._base import is_ours, walk
from runtime.specs._files import map_files, without_passing_files
from runtime.specs._kinds import as_recorded, kinds_in
from runtime.specs._parse import parse_spec
from runtime.specs._render import render

_Spec = TypeVar("_Spec", bound=Spec)


def copy_files(spec: _Spec, folder: Path, prefix: str = "") -> _Spec:
    """`spec` with the bare names of copies that are made in `folder`."""

    def copy(owner: Spec, field: str, file: Path) -> Path:
        is_checkpoint = field == "checkpoint"  # of a neural LM
        name = "lm.safetensors" if is_checkpoint else file.name.lstrip(".")
        names = (f"{prefix}{f'{number}.' if number > 1 else ''}{name}" for number in itertools.count(1))
        target = next(folder / each for each in names if not (folder / each).exists())
        if is_checkpoint:
            from runtime.formats.checkpoint import read_checkpoint, write_safetensors  # imports torch

            write_safetensors(target, read_checkpoint(file))
        elif file.is_dir():
            shutil.copytree(file, target)
        else:
            shutil.copyfile(file, target)
        return Path(target.name)

    return map_files(without_passing_files(spec), copy)


def find_files(spec: _Spec, folder: Path) -> _Spec:
    """The inverse of `copy_files`. A stranger's model gets to name no file outside its folder."""

    def find(owner: Spec, field: str, name: Path) -> Path:
        if len(name.parts) != 1 or name.is_absolute() or name.name == "..":
            raise DataError(f"The model in {folder} names {name}, which is outside that folder. Write it again.")
        if not (folder / name).exists():
            raise DataError(f"{folder / name} is missing. It belongs to the model: copy all of its files.")
        return folder / name

    return map_files(without_passing_files(spec), find)


def pack_search(search: Search, folder: Path, prefix: str = "") -> dict[str, Any]:
    """A record for JSON. The search's files, such as an n-gram, are copied into `folder`."""
    if own := _own_code(search):
        raise MeropeError(f"A search with code of your own ({own}) cannot travel with a model. Leave that part out.")
    return {"spec": render(copy_files(search, folder, prefix)), "kinds": kinds_in(search)}


def unpack_search(record: Mapping[str, Any] | None, source: Path) -> Search | None:
    """`record` was read from the file `source`."""
    if record is None:
        return None
    text = record.get("spec") if isinstance(record, Mapping) else None
    search = parse_spec(text.strip(), f"{source}: its search") if isinstance(text, str) else None
    if not isinstance(search, Search) or _own_code(search):
        raise DataError(f"{source}: its search is none, or names code, which is never run. Write the model again.")
    return find_files(as_recorded(search, record.get("kinds"), str(source)), source.parent)


def _own_code(search: Search) -> str | None:
    for part in walk(search):
        if isinstance(part, Ref):
            return part.target
        if isinstance(part, Spec) and (part.executes_files or not is_ours(type(part))):
            return type(part).__name__
    return None
