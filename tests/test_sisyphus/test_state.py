"""The rules for states and requirements."""

import os
import time

import pytest

from sisyphus import Task, gs
from sisyphus.engines.rqmt import next_rqmt, to_gib, to_hours
from sisyphus.errors import SisyphusError
from sisyphus.status import is_alive
from sisyphus.store.state import State, task_state

WANTED = {"cpu": 1, "mem": 4.0, "time": 2.0}


def test_array_precedence():
    order = ["error", "queue_error", "interrupted_resumable", "runnable", "queue", "running", "retry_error", "finished"]
    for first in range(len(order)):
        assert task_state(map(State, reversed(order[first:]))) == order[first]


def test_units():
    assert [to_gib(text) for text in (2, "512M", "1T", "1048576K", "1.5g", "4GB")] == [2, 0.5, 1024, 1, 1.5, 4]
    assert [to_hours(text) for text in (2, "0:30:00", "1.5", "48:00:36")] == [2, 0.5, 1.5, 48.01]
    for convert, text in [(to_gib, "-1"), (to_gib, None), (to_hours, "1:30"), (to_hours, "2h")]:
        with pytest.raises(SisyphusError):
            convert(text)


@pytest.mark.parametrize(
    ("usage", "raised"),
    [
        ({}, {}),
        ({"used_time": 1.95}, {"time": 4}),
        ({"used_time": 1.85, "max": {"rss": 3.8}}, {"mem": 8}),
        ({"out_of_memory": True}, {"mem": 8}),
    ],
)
def test_what_ran_out_is_doubled(usage, raised):
    assert next_rqmt(Task("run"), WANTED, [WANTED], usage) == WANTED | raised


def test_escalation_stays_until_the_recipe_changes_and_limits_apply_last(monkeypatch):
    history = [WANTED, WANTED | {"mem": 8.0, "time": 4.0}]
    assert next_rqmt(Task("run"), WANTED | {"time": 3.0}, history, None) == WANTED | {"mem": 8, "time": 3}
    own_rule = Task("run", update_rqmt=lambda last_rqmt, last_usage: {"cpu": last_rqmt["cpu"] + 1, "time": "9:00:00"})
    monkeypatch.setattr(gs, "check_engine_limits", lambda rqmt, task: rqmt | {"time": min(rqmt["time"], 5)})
    assert next_rqmt(own_rule, WANTED, history, {}) == {"cpu": 2, "mem": 8, "time": 5}


def test_sign_of_life_from_a_clock_that_is_ahead_expires_all_the_same(setup, monkeypatch):
    worker = setup.worker("a")
    for kind in ("log", "usage"):
        os.utime(setup.write(worker.file(kind)), (0, time.time() + 86400))
    assert is_alive(worker, [])
    later = time.monotonic() + 101
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert not is_alive(worker, [])


def test_retracted_submission_leaves_the_others(setup):
    folder = setup.worker("a").folder
    os.makedirs(folder.path)
    for indices, hours in [([1, 2, 3], 1), ([1, 2], 2), ([3], 4)]:
        folder.record_submission("run", indices, {"time": hours})
    folder.retract_submission("run", [2])
    assert [[entry["time"] for entry in setup.worker("a", n).submissions()] for n in (1, 2, 3)] == [[1, 2], [1], [1, 4]]


def test_worker_without_a_lock_counts_as_running_while_its_files_are_fresh(setup):
    """As one that RWTH's Sisyphus has started."""
    setup.config('target("a")')
    files = [setup.write(setup.worker("a").file(kind), "{}") for kind in ("log", "usage")]
    assert "running: toy/Step.a" in setup.sis("manager", answers="n\n")
    for file in files:
        os.utime(file, (0, time.time() - 101))
    assert "interrupted_not_resumable: toy/Step.a" in setup.run(status=1)
