"""Configs of the tasks that score and report."""

import dataclasses
from collections.abc import Mapping, Sequence

from runtime.specs._types import Count, File, SpecError
from runtime.specs.configs import Config
from runtime.specs.scoring import Normalization, ReportRow, ReportTuning


class ScoreConfig(Config, task="score", builds="runtime.tasks.score:run"):
    """Counts errors, and writes score.json and the reports. See `jobs.Score`."""

    hypotheses: File
    references: File
    normalization: Normalization = Normalization()
    optional_words: bool = False
    output_dir: File


class ReportConfig(Config, task="report", builds="runtime.tasks.report:run"):
    """Writes report.html, the tables and results.json. See `jobs.Report`."""

    name: str
    rows: Sequence[ReportRow]
    trainings: Mapping[str, File] = dataclasses.field(default_factory=dict)
    tunings: Mapping[str, ReportTuning] = dataclasses.field(default_factory=dict)
    description: str = ""
    credit: str = ""
    baseline: str | None = None
    """The system that the others are tested against. By default the first, and in a sweep none."""
    worst_utterances: Count = 10
    """How many to show for each test set."""
    varied: Mapping[str, Mapping[str, str]] = dataclasses.field(default_factory=dict)
    """For a sweep, the options of each system. Those that differ in "seed" alone share a line."""
    sort_by: str | None = None
    """The test set whose WER orders the lines."""
    lineage: File | None = None
    """The jobs behind each row, as the job Report records them."""
    output_dir: File

    def validate(self) -> None:
        cells = [(row.system, row.test_set) for row in self.rows]
        if not cells:
            raise SpecError(f"The report {self.name!r} needs at least one row")
        for system, test_set in cells:
            if cells.count((system, test_set)) > 1:
                raise SpecError(f"The report {self.name!r} has {system!r} on {test_set!r} twice. Rename one of them.")
        systems = list(dict.fromkeys(row.system for row in self.rows))
        if self.varied and (unpaired := sorted(self.varied.keys() ^ set(systems))):
            raise SpecError(f"The report {self.name!r} needs both results and `varied` options for each of {unpaired}")
        test_sets = list(dict.fromkeys(row.test_set for row in self.rows))
        if self.sort_by is not None and self.sort_by not in test_sets:
            raise SpecError(f"The report {self.name!r} cannot sort by {self.sort_by!r}. Its test sets are {test_sets}")
        if self.baseline is not None and self.baseline not in systems:
            raise SpecError(f"The baseline {self.baseline!r} is no system of the report {self.name!r}: {systems}")
