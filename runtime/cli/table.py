"""Print one table of the results of finished reports.

Test sets of one name share a column. Nothing is tested for significance: a report of all the systems does that.

  merope table output/ctc output/transducer --sort-by dev
  merope table output/ctc ../other-setup/output/ctc --format tex
"""

import argparse
from pathlib import Path

from runtime.report.exports import EXPORTS
from runtime.report.finished import combined_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", metavar="REPORT", nargs="+", help="a report's folder, or its results.json")
    parser.add_argument("--format", choices=list(EXPORTS), default="txt", help="default: txt")
    parser.add_argument("--sort-by", metavar="TEST_SET", help="default: as the first report that is sorted")


def main(arguments: argparse.Namespace) -> None:
    table = combined_table(list(map(Path, arguments.reports)), arguments.sort_by)
    print(EXPORTS[arguments.format](table), end="")
