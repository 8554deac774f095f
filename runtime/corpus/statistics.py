"""What is told about a corpus: its statistics, and a histogram of its lengths."""

import array
import math
from collections import Counter
from typing import Any

import numpy as np
import numpy.typing as npt

from runtime.formats.atomic import atomic_path
from runtime.formats.corpus import Utterance
from runtime.formats.text import FilePath

HISTOGRAM_BINS = 30


class Statistics:
    """Counts utterances as they pass by."""

    def __init__(self) -> None:
        self.utterances = 0
        self._durations = array.array("d")  # of those whose duration is known
        self._words: Counter[str] = Counter()
        self._speakers: set[str | None] = set()
        self._languages: Counter[str] = Counter()
        self._sample_rates: Counter[int] = Counter()

    def add(self, utterance: Utterance, sample_rate: int | None = None) -> None:
        self.utterances += 1
        if 0 < utterance.duration < math.inf:
            self._durations.append(utterance.duration)
        self._words.update(utterance.text.split())
        self._speakers.add(utterance.speaker)
        if utterance.language is not None:
            self._languages[utterance.language] += 1
        if sample_rate is not None:
            self._sample_rates[sample_rate] += 1

    def summary(self) -> dict[str, Any]:
        characters: Counter[str] = Counter()
        for word, count in self._words.items():
            for character in word:
                characters[character] += count
        return {
            "utterances": self.utterances,
            "hours": round(math.fsum(self._durations) / 3600, 6),
            "utterances_without_duration": self.utterances - len(self._durations),
            "seconds": describe_lengths(self._durations),
            "speakers": len(self._speakers - {None}),
            "languages": dict(sorted(self._languages.items())),
            "sample_rates": dict(sorted(self._sample_rates.items())),
            "words": self._words.total(),
            "distinct_words": len(self._words),
            "characters": dict(sorted(characters.items())),
        }


def describe_lengths(lengths: npt.ArrayLike) -> dict[str, Any] | None:
    """Extremes, averages and a histogram from zero, whose `edges` are one more than its `counts`."""
    values = np.asarray(lengths, dtype=np.float64)
    if not len(values):
        return None
    counts, edges = np.histogram(values, HISTOGRAM_BINS, range=(0, values.max() or 1))
    figures = {"total": values.sum(), "min": values.min(), "median": np.median(values), "mean": values.mean()}
    return {
        **{name: round(float(figure), 4) for name, figure in (figures | {"max": values.max()}).items()},
        "histogram": {"edges": edges.round(4).tolist(), "counts": counts.tolist()},
    }


def plot_lengths(path: FilePath, summary: dict[str, Any]) -> None:
    """Draw the histogram of a `Statistics.summary`."""
    from matplotlib.figure import Figure  # takes a second to import

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    if summary["seconds"]:
        axes.stairs(summary["seconds"]["histogram"]["counts"], summary["seconds"]["histogram"]["edges"], fill=True)
    title = f"{summary['utterances']:,} utterances, {summary['hours']:.4g} hours"
    axes.set(title=title, xlabel="seconds", ylabel="utterances")
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)
