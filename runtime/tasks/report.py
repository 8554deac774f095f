"""Writes the report of an experiment: `report.html`, its table in other formats, `results.json` and the transcripts."""

from pathlib import Path

from runtime.formats.atomic import write_text
from runtime.report.exports import as_csv, as_latex, as_markdown, as_text
from runtime.report.lineage import read_lineage
from runtime.report.page import render_page
from runtime.report.results import load_results, write_results
from runtime.report.table import Table
from runtime.specs.configs.scoring import ReportConfig


def run(config: ReportConfig) -> None:
    folder = Path(config.output_dir)
    baseline = config.rows[0].system if config.baseline is None else config.baseline
    table = Table(config.name, load_results(config.rows, baseline), baseline)
    lineage = read_lineage(config.lineage)
    write_results(folder, config.name, table.results, lineage)
    for ending, export in {"md": as_markdown, "tex": as_latex, "csv": as_csv, "txt": as_text}.items():
        write_text(folder / f"table.{ending}", export(table))
    write_text(folder / "report.html", render_page(config, table, lineage))
