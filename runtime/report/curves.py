"""Learning curves: a chart for each loss, with all trainings in it.

The charts hold numbers only. Names are left to the page, where they are escaped and any script has a font.
"""

import io
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from runtime.formats.learning_rates import EpochData

_COLOURS = ("#3b74d1", "#e0782b", "#2c9c6a", "#c9497d", "#8462cf", "#1f9fb5", "#a58a1f", "#7a8494")
_INK = "#7d8694"  # readable on a light page and on a dark one
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.edgecolor": _INK,
    "axes.labelcolor": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": _INK,
    "grid.alpha": 0.2,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "svg.hashsalt": "merope",  # the same input gives the same file
}
_SCORE_KEY = re.compile(r"(?P<dataset>train|dev)_(?P<measure>(loss|score|error).*)")


@dataclass(frozen=True)
class _Curve:
    colour: str
    dashed: bool
    values: dict[int, float]  # by epoch


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(_COLOURS)))


def draw_charts(trainings: Mapping[str, Mapping[int, EpochData]]) -> dict[str, bytes]:
    """SVG images by title. Dev scores are solid lines, and training scores dashed ones."""
    charts: dict[str, list[_Curve]] = {}
    rates = []
    for name, colour in colours(trainings).items():
        done = {epoch: data for epoch, data in trainings[name].items() if data.error}
        for key in sorted({key for data in done.values() for key in data.error}):
            if match := _SCORE_KEY.fullmatch(key):
                values = _finite({epoch: data.error.get(key) for epoch, data in done.items()})
                title = match["measure"].replace("_", ": ", 1).capitalize()
                charts.setdefault(title, []).append(_Curve(colour, match["dataset"] == "train", values))
        rates.append(_Curve(colour, False, _finite({epoch: data.learning_rate for epoch, data in done.items()})))
    images = {title: _draw(curves, logarithmic=_spans_a_decade(curves)) for title, curves in charts.items()}
    return images | {"Learning rate": _draw(rates, logarithmic=False)} if images else {}


def _finite(values: Mapping[int, object]) -> dict[int, float]:
    return {epoch: value for epoch, value in values.items() if isinstance(value, int | float) and math.isfinite(value)}


def _spans_a_decade(curves: Iterable[_Curve]) -> bool:
    values = [value for curve in curves for value in curve.values.values()]
    return bool(values) and 0 < 10 * min(values) < max(values)


def _draw(curves: Iterable[_Curve], *, logarithmic: bool) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5, 3.1), layout="constrained")
        axes = figure.subplots()
        for curve in curves:
            axes.plot(
                list(curve.values),
                list(curve.values.values()),
                color=curve.colour,
                linestyle="--" if curve.dashed else "-",
                marker="." if len(curve.values) <= 30 else "",
            )
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
        image = io.BytesIO()
        figure.savefig(image, format="svg", transparent=True, metadata={"Date": None})
    return image.getvalue()
