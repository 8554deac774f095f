"""RETURNN's vocabulary files and subword-nmt's merge lists."""

import io
import pickle
import pickletools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from runtime.errors import DataError, abridged
from runtime.formats.atomic import write_text
from runtime.formats.literal import parse_literal
from runtime.formats.text import FilePath, decode_text, open_binary, read_limited, read_lines

END_OF_WORD = "</w>"

# A list of labels may begin with "#", "{" or "{noise}".
_DICT_START = re.compile(r"""\s*(?:# [^\n]*\n\s*)*+\{\s*(?:u?["'][^\n]*:|[}#])""")


def read_vocabulary(path: FilePath) -> dict[str, int]:
    """Indices by label, from a Python or JSON dict, a pickled dict (.pkl) or one label per line.

    The indices cover 0..V-1. Several labels may share one, as "<s>" and "</s>" often do.
    """
    with open_binary(path) as file:
        data = read_limited(file, path)
    if str(path).endswith((".pkl", ".pkl.gz")):
        indices = _unpickle_plain_data(data, path)
    else:
        text = decode_text(data, path)
        indices = parse_literal(text, path) if _DICT_START.match(text) else _number_lines(text, path)
    _check_indices(indices, path)
    return indices


def write_vocabulary(path: FilePath, labels: Sequence[str]) -> None:
    """Write the dict form, which can hold any label, a space too."""
    write_text(path, "{\n" + "".join(f"{label!r}: {index},\n" for index, label in enumerate(labels)) + "}\n")


def read_merges(path: FilePath) -> tuple[list[tuple[str, str]], bool]:
    """The BPE merges, most frequent first, and whether END_OF_WORD begins as a symbol of its own (version 0.1)."""
    merges: list[tuple[str, str]] = []
    version = None
    for number, line in enumerate(read_lines(path), 1):
        fields = [field for field in re.split("[ \t]", line) if field]  # other white space can be a symbol
        if line.startswith("#version:") and not merges:
            version = line.removeprefix("#version:").strip()
        elif len(fields) == 2 or (len(fields) == 3 and fields[2].isdigit()):  # fastBPE adds a count
            merges.append((fields[0], fields[1]))
        elif fields:
            raise DataError(f"{path}, line {number}: a BPE merge is two symbols, not {line[:40]!r}.")
    if version is None and not merges:
        raise DataError(f"{path} is empty, where BPE merges are expected. Copy it again.")
    version = "0.1" if version is None else version
    if version[:3] not in ("0.1", "0.2"):
        raise DataError(f"{path}: BPE version {version[:40]!r} is unknown. Versions 0.1 and 0.2 can be read.")
    return merges, version.startswith("0.1")


def write_merges(path: FilePath, merges: Iterable[tuple[str, str]]) -> None:
    write_text(path, "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in merges))


def _number_lines(text: str, path: FilePath) -> dict[str, int]:
    labels = [line if line == " " else line.strip(" \t") for line in text.split("\n")]  # a lone space parts words
    while labels and not labels[-1]:
        labels.pop()
    indices: dict[str, int] = {}
    for number, label in enumerate(labels, 1):
        if not label:
            raise DataError(f"{path}, line {number} is empty. Remove it if it is not meant to take up an index.")
        if re.search(".[ \t]", label):
            raise DataError(
                f"{path}, line {number}: {label[:40]!r} is more than one label. "
                "Write one label per line, without an index or a count, or else a dict and nothing around it."
            )
        if label in indices:
            raise DataError(f"{path}, line {number}: {label!r} is also in line {indices[label] + 1}. Remove one.")
        indices[label] = number - 1
    return indices


def _check_indices(indices: Any, path: FilePath) -> None:
    if not (isinstance(indices, dict) and indices and all(isinstance(label, str) for label in indices)):
        raise DataError(f"{path} is no vocabulary: that is a dict from labels to indices, or one label per line.")
    for label, index in indices.items():
        if not isinstance(index, int):
            raise DataError(f"{path}: the index of {label[:40]!r} is not a whole number, such as 12.")
    used = set(indices.values())
    if gaps := [str(index) for index in range(len(used)) if index not in used]:
        raise DataError(f"{path}: indices must count from 0 without gaps, but no label has {abridged(gaps)}.")


class _PlainDataUnpickler(pickle.Unpickler):
    """A pickle runs code only through the classes and functions that it names, and it gets none."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and code in data files is never run")


def _unpickle_plain_data(data: bytes, path: FilePath) -> Any:
    try:
        for opcode, argument, _ in pickletools.genops(data):  # a few bytes could else exhaust the memory or the stack
            if "TUPLE" in opcode.name or (opcode.name.endswith("PUT") and int(argument or 0) > len(data)):
                raise pickle.UnpicklingError(
                    "it holds more than labels and indices, and code in data files is never run"
                )
        return _PlainDataUnpickler(io.BytesIO(data), encoding="utf-8").load()
    except Exception as error:  # damaged pickles raise nearly anything
        raise DataError(f"{path} is not a pickled plain dict: {error}") from None
