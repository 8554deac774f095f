import logging
from types import SimpleNamespace

import pytest

from runtime import progress


@pytest.mark.parametrize(
    ("seconds_each", "options", "lines"),
    [
        (1, {"total": 4}, []),
        (6, {}, ["2 words so far", "4 words so far"]),
        (6, {"total": 8, "size": len}, ["25% of the words, 36 s to go", "100% of the words, 0 s to go"]),
    ],
)
def test_a_long_loop_says_how_far_it_is(seconds_each, options, lines, monkeypatch, caplog):
    words, done = ["a", "b", "cde", "fgh"], []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: seconds_each * len(done)))
    with caplog.at_level(logging.INFO, "runtime"):
        for word in progress.with_progress(words, "words", **options):
            done.append(word)
    assert (done, caplog.messages) == (words, lines)
