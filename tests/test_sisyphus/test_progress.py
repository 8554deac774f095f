import logging
import types

from sisyphus import progress


def test_only_a_slow_loop_reports_its_count(monkeypatch, caplog):
    clock = types.SimpleNamespace(monotonic=lambda: clock.now, now=0)
    monkeypatch.setattr(progress, "time", clock)
    caplog.set_level(logging.INFO)
    assert list(progress.with_progress("abc", "Quick")) == ["a", "b", "c"]
    for _ in progress.with_progress(range(8), "Slow"):
        clock.now += 2
    assert caplog.messages == ["Slow: 3 of 8", "Slow: 6 of 8"]
