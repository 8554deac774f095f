"""Text that all formats of a report write in the same way."""

import itertools
import math
import re
from collections.abc import Iterable

# All but tabs and line breaks, and with those that reverse the writing.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spell_out_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_factor(factor: float | None) -> str:
    """Two significant digits, and never an exponent."""
    if factor is None:
        return "-"
    return f"{factor:.{max(0, 1 - math.floor(math.log10(factor or 1)))}f}"


def format_ranges(numbers: Iterable[int]) -> str:
    """As in "1–4, 7"."""
    groups = itertools.groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in run] for _, run in groups]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
