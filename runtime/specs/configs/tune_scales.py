import math
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Annotated, Literal, TypeAlias

from runtime.errors import suggestion
from runtime.specs._types import File, PositiveInt, Range, SpecError, is_deferred
from runtime.specs.configs import Config
from runtime.specs.scoring import Normalization

SearchMode: TypeAlias = Literal["auto", "grid", "single"]
Steps: TypeAlias = Annotated[int, Range(at_least=2)]

_MOST_GRID_POINTS = 1_000_000


class TuneScalesConfig(Config, task="tune_scales", builds="runtime.tasks.tune_scales:run"):
    """Finds the scales of named scores under which N-best lists have the fewest word errors."""

    scores: Mapping[str, File]
    """An N-best file for each name. All list the same hypotheses; the order in the first decides ties."""
    references: File
    """A corpus or a 1-best file."""
    normalization: Normalization = Normalization()
    """Applied to references and hypotheses before errors are counted, as in scoring."""
    fixed: Mapping[str, float] = field(default_factory=dict)
    negative: Sequence[str] = ()
    """Names whose scores are subtracted. Their scales and bounds are still given as positive numbers."""
    relative: Mapping[str, str] = field(default_factory=dict)
    """With {"prior": "lm"}, the real scale of the prior is its own times that of the LM."""
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """(lowest, highest) for the names that are not to range from 0 to `max_scale`."""
    max_scale: float = 2.0
    search_mode: SearchMode = "auto"
    num_iterations: PositiveInt = 10
    num_steps: Steps = 21
    """Points along each axis in each iteration of the modes "grid" and "single"."""
    output_scales: File | None = None
    output_real_scales: File | None = None
    output_plot: File | None = None
    """A picture of the whole ranges, in the format that the suffix names."""
    output_grid_plot: File | None = None
    """A prefix: each iteration's ranges are drawn in PREFIX.<iteration>.pdf."""

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The bounds of every name; those of a fixed one are equal."""
        given = {**self.bounds, **{name: (value, value) for name, value in self.fixed.items()}}
        return {name: given.get(name, (0.0, self.max_scale)) for name in self.scores}

    def validate(self) -> None:
        if not self.scores:
            raise SpecError("Scale tuning needs at least one N-best file of scores.")
        for name in [*self.fixed, *self.negative, *self.relative, *self.relative.values(), *self.bounds]:
            if name not in self.scores:
                raise SpecError(f"There are no scores named {name!r}. {suggestion(name, self.scores)}")
        known = {name: span for name, span in self.ranges().items() if not any(map(is_deferred, span))}
        for name, (low, high) in known.items():
            if not -math.inf < low <= high < math.inf:
                raise SpecError(f"The scale of {name!r} cannot range from {low} to {high}. Give finite, rising bounds.")
            if name in self.fixed and name in self.negative:
                raise SpecError(
                    f"The scale of {name!r} is both fixed and negative. Fix it at a negative value instead."
                )
        free = sum(low < high for low, high in known.values())
        if self.search_mode == "grid" and self.num_steps**free > _MOST_GRID_POINTS:
            raise SpecError(
                f"A grid of {self.num_steps} steps for {free} free scales has more than {_MOST_GRID_POINTS:,} points. "
                "Use the search mode auto, or fewer steps."
            )
        for name in self.relative:
            chain = [name]
            while chain[-1] in self.relative:
                chain.append(self.relative[chain[-1]])
                if chain[-1] in chain[:-1]:
                    raise SpecError(f"Scales are relative to each other in a circle: {' to '.join(chain)}.")
