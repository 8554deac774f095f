"""Learning curves: a chart for each loss, with all trainings in it.

The charts hold numbers only. Names are left to the page, where they are escaped and any script has a font.
"""

import colorsys
import io
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.colors import to_hex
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
    values: dict[int, float]  # by epoch; NaN leaves a gap


def colours(names: Collection[str]) -> dict[str, str]:
    """No two are equal. Many go once round the colour wheel, dark and light in turn."""
    if len(names) <= len(_COLOURS):
        return dict(zip(names, _COLOURS, strict=False))
    return {
        name: to_hex(colorsys.hls_to_rgb(number / len(names), 0.6 if number % 2 else 0.38, 0.65))
        for number, name in enumerate(names)
    }


def epochs_not_finite(history: Mapping[int, EpochData]) -> list[int]:
    return [
        epoch
        for epoch, data in history.items()
        if any(math.isnan(_drawable(value)) for key, value in data.error.items() if _SCORE_KEY.fullmatch(key))
    ]


def draw_charts(trainings: Mapping[str, Mapping[int, EpochData]]) -> dict[str, bytes]:
    """SVG images by title. Dev scores are solid lines, and training scores dashed ones."""
    charts: dict[str, list[_Curve]] = {}
    rates = []
    for name, colour in colours(trainings).items():
        done = {epoch: data for epoch, data in trainings[name].items() if data.error}
        for key in sorted({key for data in done.values() for key in data.error}):
            if match := _SCORE_KEY.fullmatch(key):
                values = {epoch: _drawable(data.error[key]) for epoch, data in done.items() if key in data.error}
                title = match["measure"].replace("_", ": ", 1).capitalize()
                charts.setdefault(title, []).append(_Curve(colour, match["dataset"] == "train", values))
        rates.append(_Curve(colour, False, {epoch: _drawable(data.learning_rate) for epoch, data in done.items()}))
    images = {title: _draw(curves, _decades(curves)) for title, curves in charts.items() if _finite_values(curves)}
    return images | {"Learning rate": _draw(rates)} if charts else {}


def _drawable(value: object) -> float:
    return value if isinstance(value, int | float) and math.isfinite(value) else math.nan


def _finite_values(curves: Iterable[_Curve]) -> list[float]:
    return [value for curve in curves for value in curve.values.values() if not math.isnan(value)]


def _decades(curves: Iterable[_Curve]) -> float:
    """How many powers of ten the values span, if all are positive."""
    values = _finite_values(curves)
    return math.log10(max(values) / min(values)) if min(values) > 0 else 0


def _draw(curves: Iterable[_Curve], decades: float = 0) -> bytes:
    """With a logarithmic axis for more than one decade."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5, 3.1), layout="constrained")
        axes = figure.subplots()
        for curve in curves:
            axes.plot(
                list(curve.values),
                list(curve.values.values()),
                color=curve.colour,
                linestyle="--" if curve.dashed else "-",
                marker="." if len(curve.values) <= 30 or any(map(math.isnan, curve.values.values())) else "",
            )
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if decades > 1:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 4 else (1,)))
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
        image = io.BytesIO()
        figure.savefig(image, format="svg", transparent=True, metadata={"Date": None})
    return image.getvalue()
