"""Writes a manifest for each of TIMIT's training, development and core test sets."""

import json
from pathlib import Path

from runtime.corpus.catalog.timit import list_parts
from runtime.formats.text import write_lines
from runtime.specs.configs.corpora import SplitTimitConfig


def run(config: SplitTimitConfig) -> None:
    for part, records in list_parts(Path(config.source) if config.source else None).items():
        write_lines(Path(config.output_dir, f"{part}.jsonl"), map(json.dumps, records))
