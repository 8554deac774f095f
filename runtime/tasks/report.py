"""Writes the report of an experiment: `report.html`, its table in other formats, `results.json` and the transcripts."""

from pathlib import Path

from runtime.formats.atomic import write_text
from runtime.report.exports import EXPORTS
from runtime.report.lineage import read_lineage
from runtime.report.page import render_page
from runtime.report.results import load_results, write_results
from runtime.report.sweep import SweepTable
from runtime.report.table import Table
from runtime.specs.configs.scoring import ReportConfig


def run(config: ReportConfig) -> None:
    folder = Path(config.output_dir)
    baseline = config.baseline
    if baseline is None and not config.varied:  # a test between two runs of a sweep would take luck for an effect
        baseline = config.rows[0].system
    lineage = read_lineage(config.lineage)
    table = Table(config.name, load_results(config.rows, baseline, lineage), baseline, config.sort_by)
    sweep = SweepTable(table, config.varied) if config.varied else None
    write_results(folder, config, table.results, lineage)
    exports = {f"table.{ending}": export(sweep or table) for ending, export in EXPORTS.items()}
    for name, text in exports.items():
        write_text(folder / name, text)
    write_text(folder / "report.html", render_page(config, table, sweep, lineage, exports))
