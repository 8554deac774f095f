"""The scales that tuning may choose from."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np


class ScaleSpace:
    """A point gives each name a number between `low` and `high`. Names are referred to by their axis.

    A name's real scale, which multiplies its score, is that number, negated if the name is negative, times the real
    scale of the name that it is relative to. So real scales are linear along each axis.
    """

    def __init__(
        self,
        bounds: Mapping[str, tuple[float, float]],
        negative: Collection[str] = (),
        relative: Mapping[str, str] | None = None,
    ) -> None:
        """Equal bounds fix a scale."""
        self.names = list(bounds)
        self.low, self.high = np.array(list(bounds.values()), np.float64).T
        self.free: list[int] = np.flatnonzero(self.low < self.high).tolist()
        self._relative = relative or {}
        self._signs = np.array([-1.0 if name in negative else 1.0 for name in self.names])
        self._factors = np.zeros((len(bounds), len(bounds)), bool)  # whose numbers enter each real scale
        for axis, name in enumerate(self.names):
            factor: str | None = name
            while factor is not None:
                self._factors[axis, self.names.index(factor)] = True
                factor = self._relative.get(factor)

    def real(self, point: np.ndarray) -> np.ndarray:
        return np.where(self._factors, self._signs * point, 1.0).prod(axis=1) + 0.0  # Adding zero turns -0.0 into 0.0.

    def is_relative(self, axis: int, to: int) -> bool:
        """Directly or through other names."""
        return bool(self._factors[axis, to])

    def middle(self) -> np.ndarray:
        return (self.low + self.high) / 2

    def untuned(self) -> np.ndarray:
        """The fixed scales alone."""
        return moved(self.low, self.free, 0.0)

    def unused(self) -> np.ndarray:
        """A mask of the names whose real scale is zero at every point."""
        return self.real(moved(self.low, self.free, 1.0)) == 0

    def describe(self, axis: int) -> str:
        """Such as "prior scale, negated, relative to lm"."""
        name = self.names[axis]
        negated = ", negated" if self._signs[axis] < 0 else ""
        return f"{name} scale{negated}" + (f", relative to {self._relative[name]}" if name in self._relative else "")

    def named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))


def moved(point: np.ndarray, axes: int | list[int], values: float | Sequence[float] | np.ndarray) -> np.ndarray:
    """A copy of `point` with other values on some axes."""
    point = point.copy()
    point[axes] = values
    return point
