"""The report of an experiment."""

from collections.abc import Mapping, Sequence

from jobs._base import RuntimeJob
from runtime.specs import ReportRow, ReportTuning
from runtime.specs._types import File
from runtime.specs.configs.scoring import ReportConfig


class Report(RuntimeJob, kind="report/1"):
    """One self-contained page, and the same figures as JSON. Register `out_dir`, which holds both, as an output."""

    name: str
    rows: Sequence[ReportRow]
    trainings: Mapping[str, File] | None = None
    """The `learning_rates` file of each training, by name."""
    tunings: Mapping[str, ReportTuning] | None = None
    description: str = ""
    credit: str = ""
    """Who made the corpus, and under which licence."""

    mini_task = True

    def declare(self) -> None:
        self.out_dir = self.output_path("report", directory=True)
        self.out_html = self.output_path("report/report.html")
        self.out_results = self.output_path("report/results.json")
        self.config()  # checks the arguments

    def config(self) -> ReportConfig:
        return ReportConfig(
            name=self.name,
            rows=self.rows,
            trainings=self.trainings or {},
            tunings=self.tunings or {},
            description=self.description,
            credit=self.credit,
            output_dir=self.out_dir.get_path(),
        )
