"""Turn an ARPA file into the tables that searches map."""

import logging
from pathlib import Path

from runtime.text.ngram.model import compile_arpa

log = logging.getLogger(__name__)


def run(arpa: Path, out_file: Path) -> None:
    model = compile_arpa(arpa, out_file)
    log.info("Compiled %s n-grams into %.1f MB", f"{len(model.tables.arcs):,}", out_file.stat().st_size / 1e6)
