import json
import math
import shutil

import pytest
from matplotlib.figure import Figure

from runtime.formats.learning_rates import EpochData, read_learning_rates, write_learning_rates
from runtime.formats.search_output import read_best, write_best
from runtime.report.curves import draw_charts
from runtime.specs import ReportRow, ReportTuning, SpecError
from runtime.specs.configs.scoring import ReportConfig, ScoreConfig
from runtime.tasks import run_task
from tests.support import missing

MARKUP = '../<b id="injected">$x^$ & {{ 1 }}</b>'
SYSTEMS = {"greedy": {"a": "one", "b": "tree"}, MARKUP: {"a": "one two", "b": "three four"}}


def score(folder, hypotheses):
    write_best(folder / "hyp.py", hypotheses)
    write_best(folder / "ref.py", {"a": "one two", "b": "three"})
    run_task(ScoreConfig(hypotheses=folder / "hyp.py", references=folder / "ref.py", output_dir=folder))
    return folder / "score.json"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A report's folder, moved away from all that it was made of."""
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "stats.json").write_text('{"audio_seconds": 8, "compute_seconds": 2, "real_time_factor": 0.25}')
    (folder / "scales.json").write_text(json.dumps({"lm": 0.75, MARKUP: -0.5}))
    Figure(figsize=(1, 1)).savefig(folder / "plot.png")
    losses = {1: 3.0, 2: math.nan, 3: 0.1}
    epochs = {epoch: EpochData(0.01, {"train_loss_ctc": 1.0, f"dev_loss_{MARKUP}": x}) for epoch, x in losses.items()}
    write_learning_rates(folder / "learning_rates", epochs | {4: EpochData(0.01)})
    rows = [
        ReportRow(system=system, test_set="test", score=score(folder / str(index), hypotheses))
        for index, (system, hypotheses) in enumerate(SYSTEMS.items())
    ]
    config = ReportConfig(
        name=MARKUP,
        rows=[rows[0].replace(stats=folder / "stats.json"), rows[1]],
        trainings={MARKUP: folder / "learning_rates"},
        tunings={MARKUP: ReportTuning(plot=folder / "plot.png", scales=folder / "scales.json")},
        description=MARKUP,
        credit=MARKUP,
        output_dir=folder / "report",
    )
    run_task(config)
    moved = (folder / "report").rename(tmp_path_factory.mktemp("moved") / "report")
    shutil.rmtree(folder)
    return moved


def test_results_name_their_transcripts(report):
    rows = json.loads((report / "results.json").read_text())["rows"]
    assert [(row["errors"], row["words"], row["real_time_factor"]) for row in rows] == [(2, 3, 0.25), (1, 3, None)]
    assert rows[0]["wer"] == pytest.approx(200 / 3)
    for row in rows:
        assert read_best(report / row["hypotheses"]) == SYSTEMS[row["system"]]
        assert read_best(report / row["references"]) == {"a": "one two", "b": "three"}
        assert ".." not in row["hypotheses"]


def test_the_page_in_a_browser(report):
    if not (chromium := shutil.which("chromium")):
        missing("needs the browser chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.set_default_timeout(120_000)
        page.goto((report / "report.html").as_uri())
        assert page.locator("#injected").count() == 0
        assert page.inner_text("h1") == page.inner_text(".best th") == MARKUP
        assert page.locator(".wer").all_inner_texts() == ["66.67", "33.33"]
        assert page.locator("tbody td:last-child").all_inner_texts() == ["0.25", "–"]
        assert "lm 0.75" in page.inner_text("#tuning")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_report_of_one_perfect_row_and_nothing_else(tmp_path):
    row = ReportRow(system="s", test_set="t", score=score(tmp_path, {"a": "one two", "b": "three"}))
    run_task(ReportConfig(name="n", rows=[row], output_dir=tmp_path))
    page = (tmp_path / "report.html").read_text()
    assert ">0.00<" in page
    assert "RTF" not in page and "<img" not in page

    with pytest.raises(SpecError, match="'s' on 't' twice"):
        ReportConfig(name="n", rows=[row, row], output_dir=tmp_path)


def test_curves_of_a_returnn_training(shared):
    charts = draw_charts({"old": read_learning_rates(shared / "compat/returnn-samples/learning_rates")})
    assert list(charts) == ["Loss: ctc", "Learning rate"]
