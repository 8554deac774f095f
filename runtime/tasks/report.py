"""Writes the report of an experiment: `report.html`, `results.json`, and the transcripts behind them."""

from pathlib import Path

from runtime.formats.atomic import write_text
from runtime.report.page import render_page
from runtime.report.results import load_result, write_results
from runtime.specs.configs.scoring import ReportConfig


def run(config: ReportConfig) -> None:
    folder = Path(config.output_dir)
    results = [load_result(row) for row in config.rows]
    write_results(folder, config.name, results)
    write_text(folder / "report.html", render_page(config, results))
