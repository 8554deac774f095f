import io

import numpy as np
import pytest
import soundfile

from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance, write_corpus
from runtime.report import clips
from runtime.report.results import load_results
from runtime.report.worst import MAX_COLUMNS, worst_examples
from tests.test_runtime.test_report.support import scored_row, write_report


@pytest.fixture
def corpus(tmp_path):
    write_audio(tmp_path / "noise.wav", np.random.default_rng(0).uniform(-1, 1, (3 * 44100, 2)), 44100)
    durations = {"a": 1, "b": 1, "long": 3, "empty": 0}
    utterances = [Utterance(tag=tag, audio=str(tmp_path / "noise.wav"), duration=x) for tag, x in durations.items()]
    write_corpus(tmp_path / "corpus.jsonl", [*utterances, Utterance(tag="text only")])
    return tmp_path / "corpus.jsonl"


def test_the_best_system_chooses_and_equal_readings_are_joined(tmp_path):
    references = {"easy": "a", "hard": "a b", "long": "a b c d e f", "short": "a"}
    good = references | {"hard": "a"}
    systems = {"broken": good | {"long": "", "short": ""}, "good": good, "twin": good}
    results = load_results([scored_row(tmp_path, name, "t", x, references) for name, x in systems.items()], "good")
    assert [(each.tag, [reading.systems for reading in each.readings]) for each in worst_examples(results, 10)] == [
        ("hard", [["good", "twin", "broken"]]),
        ("long", [["good", "twin"], ["broken"]]),
        ("short", [["good", "twin"], ["broken"]]),
    ]
    assert [each.tag for each in worst_examples(results, 1)] == ["hard"]


def test_of_a_long_utterance_the_page_shows_the_first_error(tmp_path):
    row = scored_row(tmp_path, "s", "t", {"a": "x " * 500 + "wrong " + "x " * 499}, {"a": "x " * 1000})
    page = (write_report(tmp_path, [row]) / "report.html").read_text()
    assert "<ins>wrong</ins>" in page and "of 1000" in page
    assert page.count("<span>x</span>") == MAX_COLUMNS - 1


def test_a_long_clip_is_cut(corpus, monkeypatch):
    monkeypatch.setattr(clips, "MAX_SECONDS", 2)
    clip = clips.make_clips({"t": (corpus, ["long"])})["t", "long"]
    assert soundfile.info(io.BytesIO(clip.mp3)).duration == pytest.approx(2, abs=0.1)
    assert clip.remark == "The first 2 of 3 seconds."
    assert len(clip.mp3) < 2 * 6000


def test_test_sets_share_the_room_for_audio(corpus, monkeypatch):
    monkeypatch.setattr(clips, "MAX_BYTES", 2.5 * len(clips.make_clips({"t": (corpus, ["a"])})["t", "a"].mp3))
    made = clips.make_clips({"dev": (corpus, ["a", "b"]), "test": (corpus, ["a", "b"])})
    assert [key for key, clip in made.items() if clip.mp3] == [("dev", "a"), ("test", "a")]
    assert "left out" in made["dev", "b"].remark == made["test", "b"].remark


def test_utterances_without_sound_have_no_clip(corpus):
    made = clips.make_clips({"t": (corpus, ["empty", "text only", "unknown"])})
    assert [clip.mp3 for clip in made.values()] == [b""] * 3


@pytest.mark.parametrize("name", ["noise.wav", "corpus.jsonl"])
@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("other")])
def test_lost_audio_does_not_fail_the_report(corpus, tmp_path, caplog, name, harm):
    row = scored_row(tmp_path, "s", "t", {"a": "x"}, {"a": "y"}).replace(corpus=corpus)
    harm(tmp_path / name)
    page = (write_report(tmp_path, [row]) / "report.html").read_text()
    assert "The audio could not be read." in page and "<ins>x</ins>" in page
    assert "<audio" not in page and tmp_path.name not in page
    assert name in caplog.text
