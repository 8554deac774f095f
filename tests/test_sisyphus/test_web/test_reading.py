"""Logs in pieces, curves, and the time left."""

import gzip
import json
import os
import random
import time

import pytest

from runtime.formats.learning_rates import EpochData, write_learning_rates
from sisyphus.web import excerpts
from sisyphus.web.excerpts import read_excerpt
from sisyphus.web.training import curves, progress


@pytest.mark.parametrize("seed", range(5))
def test_pieces_join_to_the_text_in_both_directions(job, monkeypatch, seed):
    monkeypatch.setattr(excerpts, "_LENGTH", 16)
    folder, files = job
    rng = random.Random(seed)
    text = "".join(rng.choices("ab ä語🎤\r\n", k=200))
    followed, offset, unwritten = "", 0, text.encode()
    while offset < len(text.encode()):
        length = rng.randrange(20)  # the writer stops anywhere, also within a character
        with open(folder / "log", "ab") as file:
            file.write(unwritten[:length])
        unwritten = unwritten[length:]
        piece = read_excerpt(files, "log", offset, None)
        followed, offset = followed + piece.text, piece.end
    assert followed == text

    pieces = [read_excerpt(files, "log", None, None)]
    while pieces[0].start:
        pieces.insert(0, read_excerpt(files, "log", None, pieces[0].start))
    assert "".join(piece.text for piece in pieces) == text

    (folder / "text.gz").write_bytes(gzip.compress(text.encode()))
    pieces = [read_excerpt(files, "text.gz", None, None)]
    while pieces[-1].has_more:
        pieces.append(read_excerpt(files, "text.gz", pieces[-1].end, None))
    assert "".join(piece.text for piece in pieces) == text


def test_of_a_huge_log_only_the_end_is_read_and_a_new_try_is_told_apart(job):
    folder, files = job
    with open(folder / "log", "wb") as file:
        file.seek(1 << 28)
        file.write(b"\xff the end\n")
    piece = read_excerpt(files, "log", None, None)
    assert piece.text.endswith("\ufffd the end\n") and piece.end == piece.size and len(piece.text) < 200_000
    (folder / "log").rename(folder / "log.error.01")
    (folder / "log").write_text("again")
    assert read_excerpt(files, "log", piece.end, None).identity != piece.identity


def test_curves_of_our_trainings(job):
    folder, files = job
    assert curves(files) == {"series": {}}
    epochs = {
        1: EpochData(0.5, {"dev_loss": -2.0, ":meta:device": "cpu"}),
        2: EpochData(0.25, {"dev_loss": float("nan")}),
        3: EpochData(0.125),
    }
    write_learning_rates(folder / "output/learning_rates", epochs)
    assert curves(files) == {"series": {"dev_loss": [(1, -2.0), (2, None)], "learning_rate": [(1, 0.5), (2, 0.25)]}}


def test_curves_of_a_returnn_training_that_is_running(job, shared):
    folder, files = job
    (folder / "work/learning_rates").write_bytes((shared / "compat/returnn-samples/learning_rates").read_bytes())
    series = curves(files)["series"]
    assert series["dev_loss_ctc"][:2] == [(1, 2.113174021244049), (2, 1.9986516237258911)]
    assert series.keys() == {"dev_loss_ctc", "train_loss_ctc", "learning_rate"}


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        ("EpochData(0.1, 2.5)", 2.5),
        ("EpochData(learning_rate=0.1, error={'dev_score': np.float32(2.5)})", 2.5),
        ("EpochData(learningRate=0.1, error={'dev_score': 1e999})", None),
        ("EpochData(learningRate=0.1, error={'dev_score': len('never called')})", None),
    ],
)
def test_other_spellings_are_parsed_and_nothing_is_run(job, entry, value):
    folder, files = job
    (folder / "output/learning_rates").write_text(f"{{1: {entry}}}")
    assert curves(files)["series"] == {"dev_score": [(1, value)], "learning_rate": [(1, 0.1)]}


@pytest.mark.parametrize("text", ["{1: EpochData(", "[1]", "{1: 2}", "{**a}", "\0"])
def test_a_broken_history_is_named(job, text):
    folder, files = job
    (folder / "output/learning_rates").write_text(text)
    assert "learning_rates cannot be read" in curves(files)["problem"]
    assert progress(files, 0.5) == (0.5, None)


def test_the_time_left(job, monkeypatch):
    folder, files = job
    epoch = EpochData(0.1, {":meta:epoch_train_time_secs": 30})
    write_learning_rates(folder / "work/learning_rates", {1: epoch, 2: epoch})
    assert progress(files, 0.25) == (0.25, 180)

    record = folder / "output/progress.json"
    record.write_text(json.dumps({"fraction": 0.5, "seconds_left": 1000}))
    os.utime(record, (100, 100))
    monkeypatch.setattr(time, "time", lambda: 400)
    assert progress(files, None) == (0.5, 700)
    for text in ['{"fraction": NaN, "seconds_left": "soon"}', "[]", "{"]:
        record.write_text(text)
        assert progress(files, None) == (None, None)
