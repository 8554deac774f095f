"""The main table, whatever its format: a line for each system, and a column for each test set."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runtime.report.results import Result, by_test_set
from runtime.scoring.measures import CHARACTERS, MIXED, SEVERAL
from runtime.scoring.statistics import SIGNIFICANCE_LEVEL
from runtime.text.normalization import name_normalization


class Cell(NamedTuple):
    wer: float
    spread: str
    is_best: bool
    is_significant: bool = False


class Line(NamedTuple):
    labels: Sequence[str]
    cells: Sequence[Cell | None]  # by test set
    real_time_factor: float | None


class Table:
    """Without a `baseline` nothing is tested. `sort_by` names the test set whose WER orders the lines."""

    def __init__(self, name: str, results: Sequence[Result], baseline: str | None, sort_by: str | None = None) -> None:
        self.name = name
        self.results = results
        self.baseline = baseline
        self.sort_by = sort_by
        self.headings = ["System"]  # of the labels
        self.systems = list(dict.fromkeys(result.system for result in results))
        self.test_sets = by_test_set(results)
        measures = {result.measure for result in results}
        if measures == {CHARACTERS, MIXED}:  # only some test sets have words in other scripts
            measures = {MIXED}
        self.measure = measures.pop() if len(measures) == 1 else SEVERAL
        self.has_speed = any(result.figures["real_time_factor"] is not None for result in results)
        self.has_comparisons = any(result.comparison for result in results)
        if sort_by is not None:
            rates = {result.system: result.figures["wer"] for result in self.test_sets[sort_by]}
            self.systems.sort(key=lambda system: rates.get(system, float("inf")))

    def line(self, system: str) -> list[Result | None]:
        """None where the system has no result on a test set."""
        own = {result.test_set: result for result in self.results if result.system == system}
        return [own.get(test_set) for test_set in self.test_sets]

    def lines(self) -> list[Line]:
        return [
            Line([system], list(map(self._cell, self.line(system))), self.real_time_factor(system))
            for system in self.systems
        ]

    def _cell(self, result: Result | None) -> Cell | None:
        if result is None:
            return None
        interval = "[{:.2f}, {:.2f}]".format(*result.figures["wer_interval"])
        return Cell(result.figures["wer"], interval, self.is_best(result), result.is_significant)

    def is_best(self, result: Result) -> bool:
        """Whether it has comparable rivals on its test set, and none with a lower WER."""
        rates = [each.figures["wer"] for each in self.test_sets[result.test_set] if each.is_comparable(result)]
        return len(rates) > 1 and result.figures["wer"] == min(rates)

    def real_time_factor(self, *systems: str) -> float | None:
        """Over all test sets that were timed."""
        timed = [each.figures for each in self.results if each.system in systems and each.figures["audio_seconds"]]
        if not timed:
            return None
        return sum(each["compute_seconds"] for each in timed) / sum(each["audio_seconds"] for each in timed)

    def caption(self) -> str:
        """With it, the table can stand alone."""
        subject = f"{self.measure.title} in %, with 95% bootstrap intervals over utterances."
        return " ".join([subject, *self.scoring_notes(), *self.notes()])

    def scoring_notes(self) -> list[str]:
        """How the results were scored, and where that keeps them from being compared."""
        by_name = collections.defaultdict(list)
        for result in self.results:
            by_name[name_normalization(result.normalization)].append(result)
        usual, *others = sorted(by_name, key=lambda name: -len(by_name[name]))
        notes = [f"Normalisation of {_named(by_name[name])}: {name}." for name in others]
        notes.append(f"Normalisation{' of all else' if others else ''}: {usual}.")
        mixed = [name for name, own in self.test_sets.items() if not all(map(own[0].is_comparable, own))]
        if mixed:
            notes.append(
                f"The results on {', '.join(mixed)} differ in normalisation or references; only like is compared."
            )
        if chosen := dict.fromkeys(result.system for result in self.results if result.is_tuned_otherwise):
            subject = "" if len(chosen) == len(self.systems) else f" of {'; '.join(chosen)}"
            notes.append(f"The checkpoint or the scales{subject} were chosen under another normalisation.")
        return notes

    def notes(self) -> list[str]:
        """Plain sentences on what the marks and columns mean."""
        notes = []
        if self.has_comparisons:
            notes.append(
                f'A star marks a significant difference from the baseline, "{self.baseline}", on the same test set '
                f"(p below {SIGNIFICANCE_LEVEL} in a two-sided paired permutation test over utterances, "
                "not corrected for multiple comparisons)."
            )
        untested = [each for each in self.results if each.system != self.baseline and not each.comparison]
        if untested and self.baseline is not None:
            subject = "the baseline" if self.has_comparisons else f'the baseline, "{self.baseline}",'
            notes.append(
                f"Not tested, since {subject} has no result with the same normalisation on the same utterances: "
                f"{_named(untested)}."
            )
        if any(low == high for low, high in (each.figures["wer_interval"] for each in self.results)):
            notes.append("An interval without width is no certainty: all its utterances have the same error rate.")
        return notes + self.speed_notes()

    def speed_notes(self) -> list[str]:
        return ["RTF is the real-time factor: seconds of computing for each second of audio."] * self.has_speed


def _named(results: Iterable[Result]) -> str:
    return "; ".join(f"{result.system} on {result.test_set}" for result in results)
