"""Fills in the page of a report. Every name goes through the templates' escaping, and every medium is inlined."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

import jinja2

from runtime import __version__
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.nist import UNKNOWN_SPEAKER
from runtime.formats.text import read_text
from runtime.report.clips import make_clips
from runtime.report.curves import colours, draw_charts, epochs_not_finite
from runtime.report.lineage import Lineage
from runtime.report.notation import format_factor, format_ranges, spell_out_controls
from runtime.report.sweep import SweepTable
from runtime.report.table import Table
from runtime.report.worst import worst_examples
from runtime.specs.configs.scoring import ReportConfig


def render_page(
    config: ReportConfig, table: Table, sweep: SweepTable | None, lineage: Lineage, exports: Mapping[str, str]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: spell_out_controls(value) if type(value) is str else value,  # not a macro's markup
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        data_url=_data_url, duration=_duration, factor=format_factor, counted=_counted, ranges=format_ranges
    )
    trainings = {name: read_learning_rates(file) for name, file in config.trainings.items()}
    examples = {name: worst_examples(results, config.worst_utterances) for name, results in table.test_sets.items()}
    corpora = {result.test_set: result.corpus for result in table.results if result.corpus}
    return environment.get_template("report.html").render(
        config=config,
        version=__version__,
        table=table,
        sweep=sweep,
        exports=exports,
        lineage=lineage,
        training_colours=colours(trainings),
        charts=draw_charts(trainings),
        not_finite={name: epochs for name, history in trainings.items() if (epochs := epochs_not_finite(history))},
        tunings={
            name: {"plot": Path(tuning.plot).read_bytes(), "scales": json.loads(read_text(tuning.scales))}
            for name, tuning in config.tunings.items()
        },
        examples={name: found for name, found in examples.items() if found},
        clips=make_clips({name: (file, [each.tag for each in examples[name]]) for name, file in corpora.items()}),
        unknown_speaker=UNKNOWN_SPEAKER,
    )


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _duration(seconds: float) -> str:
    value, unit = (
        (seconds, "s") if seconds < 100 else (seconds / 60, "min") if seconds < 6000 else (seconds / 3600, "h")
    )
    return f"{value:,.{int(value < 10)}f} {unit}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
