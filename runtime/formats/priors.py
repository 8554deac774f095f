"""Label priors as natural logs: one per line (prior.txt), or RASR's `<vector-f32>` (prior.xml)."""

import re
from pathlib import Path

import numpy as np
import numpy.typing as npt

from runtime.errors import DataError
from runtime.formats.atomic import write_text
from runtime.formats.text import FilePath, read_text

# The whole format is this one element, so no XML parser is needed, and no entity can be expanded.
_VECTOR = re.compile(r"""<vector-f(?:32|64)(?:\s+size\s*=\s*["']([0-9]{1,12})["'])?\s*>([^<]*)</vector-f""")


def read_prior(path: FilePath) -> npt.NDArray[np.float32]:
    """Log-probabilities in label order, shape [classes]. The content decides between the two formats."""
    text = read_text(path)
    values = _parse_xml(text, path) if text.lstrip().startswith("<") else _parse_numbers(text, path, first_line=1)
    if not values:
        raise DataError(f"{path} holds no prior: it has no numbers.")
    if len(values) > 1 and min(values) >= 0 and abs(sum(values) - 1) < 0.01:
        raise DataError(f"{path} holds probabilities. A prior file holds their natural logarithms.")
    with np.errstate(over="ignore"):
        return np.array(values, dtype=np.float32)


def write_prior(path: FilePath, log_probs: npt.ArrayLike) -> None:
    """Write XML if the name ends in .xml or .xml.gz, and text otherwise."""
    numbers = [repr(value) for value in np.asarray(log_probs, dtype=np.float64).tolist()]
    if Path(path).name.endswith((".xml", ".xml.gz")):
        vector = f'<vector-f32 size="{len(numbers)}">\n{" ".join(numbers)}\n</vector-f32>\n'
        write_text(path, '<?xml version="1.0" encoding="UTF-8"?>\n' + vector)
    else:
        write_text(path, "\n".join(numbers) + "\n")


def _parse_xml(text: str, path: FilePath) -> list[float]:
    vector = _VECTOR.search(text)
    if vector is None:
        raise DataError(f"{path} is no prior: it has no complete <vector-f32> element.")
    values = _parse_numbers(vector[2], path, first_line=text.count("\n", 0, vector.start(2)) + 1)
    if vector[1] and int(vector[1]) != len(values):
        raise DataError(f"{path} declares {vector[1]} values and holds {len(values)}.")
    return values


def _parse_numbers(text: str, path: FilePath, first_line: int) -> list[float]:
    values = []
    for number, line in enumerate(text.split("\n"), first_line):
        for word in line.partition("#")[0].split():
            try:
                value = float(word.replace(",", "."))
            except ValueError:
                value = np.nan
            if not value < np.inf:
                raise DataError(f"{path}, line {number}: {word[:40]!r} is not a log-probability.")
            values.append(value)
    return values
