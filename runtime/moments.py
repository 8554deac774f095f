"""Mean, deviation and range of more numbers than fit into memory."""

import numpy as np
import numpy.typing as npt


class Moments:
    """Of the rows of all arrays that are added.

    It sums the squared distances from the mean (Chan et al., 1979), and not the squares: those would lose a small
    deviation beside a large mean.
    """

    def __init__(self) -> None:
        self.count = 0
        self.mean, self._squares = np.zeros(()), np.zeros(())
        self.min, self.max = np.array(np.inf), np.array(-np.inf)

    def add(self, rows: npt.ArrayLike) -> None:
        values = np.asarray(rows, np.float64)
        if not len(values):
            return
        mean, total = values.mean(axis=0), self.count + len(values)
        shift = mean - self.mean
        self._squares = self._squares + ((values - mean) ** 2).sum(axis=0) + shift**2 * self.count * len(values) / total
        self.mean, self.count = self.mean + shift * len(values) / total, total
        self.min, self.max = np.minimum(self.min, values.min(axis=0)), np.maximum(self.max, values.max(axis=0))

    @property
    def std_dev(self) -> np.ndarray:
        return np.sqrt(self._squares / max(self.count, 1))
