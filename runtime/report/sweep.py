"""The table of a sweep: a line for each setting of the options, with the mean and the spread over its seeds."""

import math
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from runtime.errors import DataError
from runtime.report.results import Result
from runtime.report.table import Cell, Line, Table

SEED = "seed"
_ABSENT = "-"


class Setting(NamedTuple):
    """The systems that differ in their seeds alone."""

    values: tuple[str, ...]  # by option
    systems: list[str]
    results: dict[str, list[Result]]  # by test set

    def mean(self, test_set: str) -> float:
        return statistics.fmean(self._rates(test_set)) if test_set in self.results else math.inf

    def deviation(self, test_set: str) -> float | None:
        rates = self._rates(test_set)
        return statistics.stdev(rates) if len(rates) > 1 else None

    def _rates(self, test_set: str) -> list[float]:
        return [result.figures["wer"] for result in self.results[test_set]]


class SweepTable(Table):
    """`varied` holds the options of each system. Its methods for single systems are those of a plain table."""

    def __init__(self, table: Table, varied: Mapping[str, Mapping[str, str]]) -> None:
        super().__init__(table.name, table.results, table.baseline, table.sort_by)
        self.options = list(dict.fromkeys(name for own in varied.values() for name in own if name != SEED))
        self.headings = [*self.options, "Seeds"]
        settings: dict[tuple[str, ...], Setting] = {}
        for result in self.results:
            values = tuple(varied[result.system].get(option, _ABSENT) for option in self.options)
            setting = settings.setdefault(values, Setting(values, [], {}))
            if result.system not in setting.systems:
                setting.systems.append(result.system)
            _add(setting.results.setdefault(result.test_set, []), result)
        self.settings = list(settings.values())
        if (sort_by := self.sort_by) is not None:
            self.settings.sort(key=lambda setting: setting.mean(sort_by))

    def lines(self) -> list[Line]:
        return [
            Line(
                [*setting.values, str(len(setting.systems))],
                [self._mean_cell(setting, name) if name in setting.results else None for name in self.test_sets],
                self.real_time_factor(*setting.systems),
            )
            for setting in self.settings
        ]

    def _mean_cell(self, setting: Setting, test_set: str) -> Cell:
        results, deviation = setting.results[test_set], setting.deviation(test_set)
        spread = "" if deviation is None else f"± {deviation:.2f}"
        if len(results) < len(setting.systems):
            spread = f"{spread} (of {len(results)})".lstrip()
        rivals = [each for each in self.settings if test_set in each.results]
        means = [each.mean(test_set) for each in rivals if each.results[test_set][0].is_comparable(results[0])]
        return Cell(setting.mean(test_set), spread, is_best=len(means) > 1 and setting.mean(test_set) == min(means))

    def caption(self) -> str:
        notes = [f"{self.measure.title} in %: the mean over seeds, ± their sample standard deviation."]
        if self.sort_by is not None:
            notes.append(f"Sorted by {self.sort_by}.")
        if any(len(setting.systems) == 1 for setting in self.settings):
            notes.append("With one seed, the spread is unknown.")
        return " ".join([*notes, *self.scoring_notes(), *self.speed_notes()])


def _add(seeds: list[Result], result: Result) -> None:
    if seeds and not seeds[0].is_comparable(result):
        raise DataError(
            f"{seeds[0].system!r} and {result.system!r} have the same options, but differ in normalisation or "
            f"references on {result.test_set!r}. Give them an option that tells them apart, or score them alike."
        )
    seeds.append(result)
