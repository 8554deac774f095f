"""Fills in the page of a report. Every name goes through the template's escaping, and every image is inlined."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from runtime import __version__
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.text import read_text
from runtime.report.curves import colours, draw_charts
from runtime.report.results import Result
from runtime.specs.configs.scoring import ReportConfig


def render_page(config: ReportConfig, results: Sequence[Result]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = _data_url
    return environment.get_template("report.html").render(
        config=config,
        version=__version__,
        test_sets=_by_test_set(results),
        has_speed=any(result.figures["real_time_factor"] is not None for result in results),
        widest=max(result.figures["wer_interval"][1] for result in results) or 1,
        training_colours=colours(config.trainings),
        charts=draw_charts({name: read_learning_rates(file) for name, file in config.trainings.items()}),
        tunings={
            name: {"plot": Path(tuning.plot).read_bytes(), "scales": json.loads(read_text(tuning.scales))}
            for name, tuning in config.tunings.items()
        },
    )


def _by_test_set(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.test_set, []).append(result)
    return groups


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
