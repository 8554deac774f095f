"""Several datasets as one, each seen as often as its weight asks."""

import logging
import math
import zlib
from collections.abc import Mapping

import numpy as np

from runtime.data.batch import Attributes
from runtime.data.datasets import Dataset
from runtime.data.streams import Subset
from runtime.specs import Mix

log = logging.getLogger(__name__)


class Mixture(Dataset):
    """The sequences of all `parts` once; and for a pass of training, each part as often as `repeats` says."""

    def __init__(self, parts: Mapping[str, Dataset], repeats: Mapping[str, float]) -> None:
        self.names = sorted(parts)  # the order of a dict is no part of a job's id
        self.parts, self.repeats = [parts[name] for name in self.names], repeats
        self.starts = np.cumsum([0, *map(len, self.parts)])
        self.lengths = np.concatenate([part.lengths for part in self.parts])

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        """Each part is an endless row of shuffled rounds, and a pass goes on where the last one ended.

        So a part that is seen less than once a pass still repeats no sequence before it has shown all.
        """
        chosen = []
        for name, part, start in zip(self.names, self.parts, self.starts, strict=False):
            size = len(part)
            begin, end = (math.ceil(each * self.repeats[name] * size - 1e-6) for each in (data_pass, data_pass + 1))
            for turn in range(begin // size, math.ceil(end / size)):
                first, last = max(begin - turn * size, 0), min(end - turn * size, size)
                if last - first == size:
                    chosen.append(start + np.arange(size))
                else:
                    rng = np.random.default_rng([seed, turn, zlib.crc32(name.encode())])
                    chosen.append(start + np.sort(rng.permutation(size)[first:last]))
        return Subset(self, np.concatenate([np.zeros(0, np.int64), *chosen]))

    def stream_lengths(self, key: str) -> np.ndarray:
        return np.concatenate([part.stream_lengths(key) for part in self.parts])

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        number, position = self._place(index)
        tag, streams = self.parts[number].load(position)
        return f"{self.names[number]}/{tag}", streams

    def attributes(self, index: int) -> Attributes:
        number, position = self._place(index)
        return {**self.parts[number].attributes(position), "corpus": self.names[number]}

    def text(self, index: int) -> str | None:
        number, position = self._place(index)
        return self.parts[number].text(position)

    def _place(self, index: int) -> tuple[int, int]:
        number = int(self.starts.searchsorted(index, side="right")) - 1
        return number, index - int(self.starts[number])


def mix(parts: Mapping[str, Dataset], spec: Mix) -> Mixture:
    sizes = {name: max(int(parts[name].lengths.sum()), 1) for name in sorted(parts)}
    if spec.weights is None:
        repeats = dict.fromkeys(sizes, 1.0) | dict(spec.repeats or {})
    else:
        per_weight = sum(sizes.values()) / math.fsum(spec.weights.values())
        repeats = {name: spec.weights[name] * per_weight / size for name, size in sizes.items()}
    total = sum(repeats[name] * size for name, size in sizes.items())
    for name, size in sizes.items():
        log.info(
            "%s is seen %.3g times in a pass, and is %.1f%% of it",
            name,
            repeats[name],
            100 * repeats[name] * size / total,
        )
    return Mixture(parts, repeats)
