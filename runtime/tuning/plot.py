"""The error rate around a point: a contour plot for each pair of free scales, or a curve for a single one."""

import itertools
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runtime.formats.atomic import atomic_path
from runtime.formats.text import FilePath
from runtime.tuning.line import line_profile
from runtime.tuning.loading import TuningSet
from runtime.tuning.narrowing import Iteration
from runtime.tuning.space import ScaleSpace, moved

_TICKS = 41
_COLUMNS = 3
_MARKER: dict[str, Any] = {
    "marker": "*",
    "markersize": 14,
    "color": "tab:red",
    "markeredgecolor": "white",
    "clip_on": False,
}


def write_plot(path: FilePath, data: TuningSet, space: ScaleSpace, view: Iteration) -> None:
    """Show the ranges of `view` and mark its best point. The suffix of `path` chooses the format."""
    axes = [axis for axis in space.free if view.low[axis] < view.high[axis]] or space.free
    panels = list(itertools.combinations(axes, min(len(axes), 2)))
    columns, rows = min(len(panels), _COLUMNS), math.ceil(len(panels) / _COLUMNS)
    figure = Figure(figsize=(5 * columns, 4 * rows), layout="constrained")
    painter = _Painter(data, space, view)
    for number, shown in enumerate(panels, 1):
        panel = figure.add_subplot(rows, columns, number)
        if len(shown) == 2:
            painter.contours(panel, *shown)
        elif shown:
            painter.curve(panel, *shown)
        else:
            panel.set_axis_off()
            panel.text(0.5, 0.5, "All scales are fixed.", horizontalalignment="center")
    figure.suptitle(
        f"{data.measure.abbreviation} {painter.best_rate:.2f}% at the tuned scales" + " (star)" * bool(axes)
    )
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)


class _Painter:
    """Scales that a panel does not show keep their best values."""

    def __init__(self, data: TuningSet, space: ScaleSpace, view: Iteration) -> None:
        self.lists, self.space, self.best = data.lists, space, view.best
        self.rate_label = f"{data.measure.abbreviation} %"
        self.percent_per_error = 100 / data.words
        self.best_rate = self.percent_per_error * data.lists.errors_at(space.real(view.best))
        is_open = view.low < view.high  # A range that has shrunk to a point is shown whole.
        self.low, self.high = np.where(is_open, view.low, space.low), np.where(is_open, view.high, space.high)

    def curve(self, panel: Axes, axis: int) -> None:
        profile = line_profile(self.lists, self.space, self.best, axis)
        first, last = profile.step_at(np.array([self.low[axis], self.high[axis]]))
        edges = profile.edges[first : last + 2].clip(self.low[axis], self.high[axis])
        panel.stairs(self.percent_per_error * profile.errors[first : last + 1], edges, baseline=None, linewidth=1.5)
        panel.plot(self.best[axis], self.best_rate, **_MARKER)
        panel.set_xlabel(self.space.describe(axis), parse_math=False)
        panel.set_ylabel(self.rate_label)

    def contours(self, panel: Axes, across: int, upward: int) -> None:
        xs, ys = self._ticks(across), self._ticks(upward)
        profiles = (line_profile(self.lists, self.space, moved(self.best, upward, y), across) for y in ys)
        rates = self.percent_per_error * np.array([profile.errors[profile.step_at(xs)] for profile in profiles])
        # Levels crowd towards the minimum, since a bad corner would otherwise take nearly all colours.
        span = max(np.ptp(rates), self.percent_per_error)
        levels = rates.min() + span * np.linspace(0, 1.001, 13) ** 2.5
        colours = colormaps["viridis_r"](np.linspace(0, 1, len(levels) - 1))
        filled = panel.contourf(xs, ys, rates.clip(min=levels[1] / 2 + levels[0] / 2), levels, colors=colours)
        panel.figure.colorbar(filled, ax=panel, label=self.rate_label, format="%.2f")
        panel.plot(self.best[across], self.best[upward], **_MARKER)
        panel.set_xlabel(self.space.describe(across), parse_math=False)
        panel.set_ylabel(self.space.describe(upward), parse_math=False)

    def _ticks(self, axis: int) -> np.ndarray:
        return np.union1d(np.linspace(self.low[axis], self.high[axis], _TICKS), self.best[axis])
