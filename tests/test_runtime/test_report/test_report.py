import json
import math
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance, write_corpus
from runtime.formats.learning_rates import EpochData, write_learning_rates
from runtime.formats.search_output import read_best
from runtime.specs import ReportTuning, SpecError
from runtime.specs.configs.scoring import ReportConfig
from tests.support import missing
from tests.test_runtime.test_report.support import result_rows, scored_row, write_report

MARKUP = '../<b id="injected">$x^$ & {{ 1 }}</b>' + "_long" * 20
WORD = '<i/id="injected">'
REFERENCES = {WORD: "one two", "b": "three"}
SYSTEMS = {"greedy": {WORD: "one", "b": WORD}, MARKUP: {WORD: "one two", "b": "three four"}}
PITCH_OF_FIRST_CLIP = """async () => {
  const encoded = Uint8Array.from(atob(document.querySelector("audio").src.split(",")[1]), c => c.charCodeAt(0));
  const clip = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(encoded.buffer);
  const middle = clip.getChannelData(0).slice(4000, 12000);
  return middle.filter((sample, i) => i && sample * middle[i - 1] < 0).length;
}"""


def write_recording(folder):
    """One file, in which "b" is a second of 440 Hz between other tones."""
    pitches = np.repeat([200, 200, 440, 900], 8000)
    write_audio(folder / "long.flac", 0.5 * np.sin(2 * np.pi * pitches * np.arange(32000) / 8000), 8000)
    stretches = {WORD: (0, 2), "b": (2, 1)}
    audio = str(folder / "long.flac")
    utterances = [Utterance(tag=tag, audio=audio, start=at, duration=span) for tag, (at, span) in stretches.items()]
    write_corpus(folder / "corpus.jsonl", utterances)
    return folder / "corpus.jsonl"


def write_lineage(folder):
    compute = {"seconds": 90, "core_seconds": 360, "gpu_seconds": 7200, "memory_gib": 1, "complete": True}
    known = {"alias": MARKUP, "started": "2001-02-03T04:05:06", "device": MARKUP, "git_revision": "abc"}
    jobs = {
        "a/Train.1": {**known, "versions": {"torch": WORD}, "compute": compute},
        "a/Score.2": {**known, "versions": {"torch": WORD}, "compute": compute | {"seconds": 30, "gpu_seconds": 0}},
        "a/Score.3": dict.fromkeys([*known, "versions", "compute"]),
    }
    rows = [
        {"system": system, "test_set": "test", "jobs": ["a/Train.1", f"a/Score.{number}"]}
        for number, system in enumerate(SYSTEMS, start=2)
    ]
    (folder / "lineage.json").write_text(json.dumps({"version": 1, "rows": rows, "jobs": jobs}))
    return folder / "lineage.json"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A report's folder, moved away from all that it was made of."""
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "scales.json").write_text(json.dumps({"lm": 0.75, MARKUP: -0.5}))
    Figure(figsize=(1, 1)).savefig(folder / "plot.png")
    losses = {1: 3.0, 2: math.nan, 3: 0.1}
    epochs = {epoch: EpochData(0.01, {"train_loss_ctc": 1.0, f"dev_loss_{MARKUP}": x}) for epoch, x in losses.items()}
    write_learning_rates(folder / "learning_rates", epochs | {4: EpochData(0.01)})
    rows = [
        scored_row(folder, "greedy", "test", SYSTEMS["greedy"], REFERENCES, seconds=(8, 2)),
        scored_row(folder, MARKUP, "test", SYSTEMS[MARKUP], REFERENCES).replace(corpus=write_recording(folder)),
        scored_row(folder, MARKUP, MARKUP, REFERENCES, REFERENCES),
    ]
    written = write_report(
        folder,
        rows,
        name=MARKUP,
        trainings={MARKUP: folder / "learning_rates"},
        tunings={MARKUP: ReportTuning(plot=folder / "plot.png", scales=folder / "scales.json")},
        description=MARKUP,
        credit=MARKUP,
        lineage=write_lineage(folder),
    )
    moved = written.rename(tmp_path_factory.mktemp("moved") / "report")
    shutil.rmtree(folder)
    return moved


@pytest.fixture(scope="module")
def page(report):
    if not (chromium := shutil.which("chromium")):
        missing("needs the browser chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.set_default_timeout(120_000)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto((report / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        yield page


def cells(page, rows):
    return [row.locator("td").all_inner_texts() for row in page.locator(rows).all()]


def test_results_name_their_transcripts_and_jobs(report):
    rows = result_rows(report)[:2]
    assert [(row["errors"], row["words"], row["real_time_factor"]) for row in rows] == [(2, 3, 0.25), (1, 3, None)]
    assert rows[0]["wer"] == pytest.approx(200 / 3)
    assert rows[1]["jobs"] == ["a/Train.1", "a/Score.3"]
    for row in rows:
        assert read_best(report / row["hypotheses"]) == SYSTEMS[row["system"]]
        assert read_best(report / row["references"]) == REFERENCES
        assert ".." not in row["hypotheses"]


def test_the_page_needs_nothing_else_and_names_stay_text(page, report):
    assert [url for url in page.requested if not url.startswith("data:")] == [(report / "report.html").as_uri()]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.locator("#injected, script").count() == 0
    assert page.inner_text("h1") == page.inner_text("#rates .best th") == MARKUP


def test_the_tables_on_the_page(page):
    assert page.locator("#rates .wer").all_inner_texts() == ["66.67", "33.33", "0.00"]
    overview = [[cell.split()[0] for cell in row] for row in cells(page, "#overview tbody tr")]
    assert overview == [["66.67", "-", "0.25"], ["33.33", "0.00", "-"]]
    assert 'difference from the baseline, "greedy"' in page.inner_text("#results")
    assert "not finite, and so not drawn, in epoch 2." in page.inner_text("#training")
    assert "lm 0.75" in page.inner_text("#tuning")
    assert cells(page, "#costs tbody tr") == [
        ["Score.2", "1–2", "2.0 min", "12 min", "2.0 h"],
        ["Score.3", "1, 3", "≥ 90 s", "≥ 6.0 min", "≥ 2.0 h"],
        ["-", "", "-", "-", "-"],
        ["≥ 2.0 min", "≥ 12 min", "≥ 2.0 h"],
    ]


def test_alignments_can_be_read_without_colour(page):
    assert page.locator("article h3").all_inner_texts() == ["b", WORD]
    readings = [text.split() for text in page.locator(".alignment").all_inner_texts()]
    assert readings == [
        ["three", "···", "four", "I"],
        ["three", WORD, "S"],
        ["one", "two"],
        ["one", "two", "···", "D"],
    ]


def test_the_browser_decodes_the_right_stretch_of_a_recording(page):
    durations = """() => Promise.all([...document.querySelectorAll("audio")].map(audio => new Promise(done => {
      audio.oncanplay = audio.onerror = () => done(audio.duration);
      audio.preload = "auto";
      audio.load();
    })))"""
    assert page.evaluate(durations) == pytest.approx([1, 2], abs=0.2)
    assert page.evaluate(PITCH_OF_FIRST_CLIP) == pytest.approx(440, abs=3)


def test_the_page_carries_its_tables(page, report):
    names = ["table.tex", "table.csv", "table.md"]
    assert page.locator("#exports pre").all_text_contents() == [(report / name).read_text() for name in names]
    for name in names:
        with page.expect_download() as saved:
            page.click(f"text=Save {name}")
        assert saved.value.suggested_filename == name
        assert saved.value.path().read_bytes() == (report / name).read_bytes()


def test_a_narrow_window_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_report_of_one_perfect_row_and_nothing_else(tmp_path):
    row = scored_row(tmp_path, "s", "t", REFERENCES, REFERENCES)
    body = (write_report(tmp_path, [row]) / "report.html").read_text().partition("<body>")[2]
    body = body.partition('<section id="exports">')[0]  # the CSV always has all columns
    assert ">0.00<" in body
    assert [part for part in ("RTF", "<img", "baseline", "Worst", "Jobs") if part in body] == []

    with pytest.raises(SpecError, match="'s' on 't' twice"):
        ReportConfig(name="n", rows=[row, row], output_dir=tmp_path)
    with pytest.raises(SpecError, match=r"baseline 'z' is no system .*\['s'\]"):
        ReportConfig(name="n", rows=[row], baseline="z", output_dir=tmp_path)


def test_control_characters_are_spelled_out_on_the_page(tmp_path):
    odd = "a\u202eb\x07\0"
    rows = [scored_row(tmp_path, system, odd, {odd: ""}, {odd: odd}) for system in (odd, "other")]
    page = (write_report(tmp_path, rows, name=odd, description="two\nlines") / "report.html").read_text()
    assert set(page) & set(odd) == {"a", "b"}
    assert r"<del>a\u202eb\x07\x00</del>" in page and "two\nlines" in page
