"""The report of an experiment."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from jobs._base import RuntimeJob
from jobs._config import write_text
from jobs._graph import upstream_jobs
from jobs._lineage import describe_job
from jobs.lattices import LatticeNBest
from jobs.recognition import Recog, TakeBest
from jobs.scoring import Score
from jobs.training import Train
from jobs.tuning import ScaleTuning
from runtime.specs import ReportRow, ReportTuning
from runtime.specs._base import walk
from runtime.specs._types import Count, File, is_deferred, is_manager_path
from runtime.specs.configs.scoring import ReportConfig
from runtime.specs.scoring import normalization_record
from sisyphus import Job

_J = TypeVar("_J", bound=Job)


class Report(RuntimeJob, kind="report/1"):
    """One self-contained page, its table in other formats, and JSON. Register `out_dir`, which holds them all.

    `out_html` is the page, `out_results` is results.json, and `out_tables` has "md", "tex", "csv" and "txt".
    """

    name: str
    """The title."""
    rows: Sequence[ReportRow]
    trainings: Mapping[str, File] | None = None
    """The `learning_rates` file of each training, by name."""
    tunings: Mapping[str, ReportTuning] | None = None
    """The scale tunings whose plots are shown, by name."""
    description: str = ""
    """The line below the title."""
    credit: str = ""
    """Who made the corpus, and under which licence."""
    baseline: str | None = None
    """The system that the others are tested against. By default the first, and in a sweep none."""
    worst_utterances: Count = 10
    """How many to show for each test set. With 0, the page holds neither audio nor transcripts."""
    varied: Mapping[str, Mapping[str, str]] | None = None
    """For a sweep, the options of each system. Those that differ in "seed" alone share a line."""
    sort_by: str | None = None
    """The test set whose WER orders the lines."""

    mini_task = True

    @classmethod
    def from_results(
        cls,
        name: str,
        results: Mapping[str, Mapping[str, tuple[Recog | TakeBest | LatticeNBest, Score]]],
        *,
        audio: bool = True,
        **options: Any,
    ) -> Self:
        """A row for each system and test set in `results`, with the trainings and tunings that are found behind them.

        `audio=False` keeps the recordings out of the page. `options` are the arguments from `description` on.
        """
        rows = []
        first_users: dict[Job, str] = {}
        for system, tests in results.items():
            for test_set, (search, score) in tests.items():
                stats, corpus = (
                    (search.out_stats, search.corpus) if isinstance(search, Recog) else (None, score.references)
                )
                row = ReportRow(system=system, test_set=test_set, score=score.out_score, stats=stats)
                rows.append(row.replace(corpus=corpus) if audio else row)
                for job in upstream_jobs(score):
                    first_users.setdefault(job, system)
        trainings = {label: job.out_learning_rates for label, job in _labelled(Train, first_users).items()}
        tunings = {
            label: ReportTuning(plot=job.out_plot, scales=job.out_real_scales)
            for label, job in _labelled(ScaleTuning, first_users).items()
        }
        return cls(name, rows, trainings, tunings, **options)

    def declare(self) -> None:
        self.out_dir = self.output_path("report", directory=True)
        self.out_html = self.output_path("report/report.html")
        self.out_results = self.output_path("report/results.json")
        self.out_tables = {kind: self.output_path(f"report/table.{kind}") for kind in ("md", "tex", "csv", "txt")}
        self._lineage = self.output_path("lineage.json")
        # A worker cannot see the graph. Ids, unlike jobs or paths, do not make the report wait for a removed folder.
        behind = [_jobs_behind(row) for row in self.rows]
        self._ids_by_row = [[job.job_id() for job in jobs] for jobs in behind]
        self._scorings = list(map(_describe_scoring, behind))
        self._aliases = {job.job_id(): _alias(job) for jobs in behind for job in jobs}
        self.config()  # checks the arguments

    def config(self) -> ReportConfig:
        return ReportConfig(
            name=self.name,
            rows=self.rows,
            trainings=self.trainings or {},
            tunings=self.tunings or {},
            description=self.description,
            credit=self.credit,
            baseline=self.baseline,
            worst_utterances=self.worst_utterances,
            varied=self.varied or {},
            sort_by=self.sort_by,
            lineage=self._lineage,
            output_dir=self.out_dir.get_path(),
        )

    def run(self) -> None:
        jobs = {job_id: {"alias": alias, **describe_job(job_id)} for job_id, alias in self._aliases.items()}
        scorings = vars(self).get("_scorings") or [{}] * len(self.rows)  # a job that 0.1.0 pickled has none
        rows = [
            {"system": row.system, "test_set": row.test_set, "jobs": ids, **scoring}
            for row, ids, scoring in zip(self.rows, self._ids_by_row, scorings, strict=True)
        ]
        write_text(self._lineage, json.dumps({"version": 1, "rows": rows, "jobs": jobs}, indent=1) + "\n")
        super().run()

    def final_message(self) -> str | None:
        table = self.out_tables["txt"].get_path()
        if not os.path.exists(table):
            return None
        with open(table, encoding="utf-8") as file:
            return file.read()


def _alias(job: Job) -> str | None:
    return min(job.get_aliases() or (), default=None)


def _jobs_behind(row: ReportRow) -> list[Job]:
    """The job that scored the row comes last."""
    scorer = getattr(row.score, "creator", None)
    return [*upstream_jobs(scorer), scorer] if scorer else []


def _describe_scoring(jobs: Sequence[Job]) -> dict[str, Any]:
    """The normalisation of a row, which a score.json of 0.1.0 lacks, and whether the choices behind it shared that."""
    if not jobs or not isinstance(scorer := jobs[-1], Score):
        return {}
    choosers = [job for job in jobs if isinstance(job, Score | ScaleTuning)]
    parts = walk([scorer.optional_words, *(job.normalization for job in choosers)])
    if any(is_deferred(part) and not is_manager_path(part) for part in parts):  # a job has yet to compute it
        return {}
    records = [normalization_record(job.normalization, scorer.optional_words) for job in choosers]
    return {
        "normalization": records[-1],
        "tuned_under_other_normalization": any(each != records[-1] for each in records),
    }


def _labelled(kind: type[_J], first_users: Mapping[Job, str]) -> dict[str, _J]:
    """The jobs of one class, each under its alias or else the first system that needs it. Repeats are numbered."""
    found: dict[str, _J] = {}
    for job, system in first_users.items():
        if isinstance(job, kind):
            name = _alias(job) or system
            labels = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
            found[next(label for label in labels if label not in found)] = job
    return found
