"""Selecting and averaging checkpoints, and learning rates."""

import math

import pytest
import torch

from runtime import specs
from runtime.errors import DataError
from runtime.formats.checkpoint import read_checkpoint, write_checkpoint
from runtime.formats.learning_rates import EpochData
from runtime.training.averaging import average_checkpoints
from runtime.training.protocols import Moment
from runtime.training.schedules import build_schedule
from runtime.training.selection import ranked_epochs


def history_of(*losses, rate=1.0):
    return {e: EpochData(rate, {"train_loss_ctc": -e, "dev_loss_ctc": x}) for e, x in enumerate(losses, 1)}


def test_an_epoch_without_a_finite_score_is_never_ranked():
    history = history_of(math.nan, 3.0, math.inf, 2.0, -math.inf, 3.0) | {7: EpochData(1.0, {})}
    assert ranked_epochs(history, None) == [4, 6, 2]
    with pytest.raises(DataError, match="Did you mean 'dev_loss_ctc'"):
        ranked_epochs(history, "dev_los_ctc")


def test_averaging_is_right_for_tied_weights_and_keeps_counters_and_masks(tmp_path):
    for epoch, value in [(2, 1.0), (9, 2.0), (4, 6.0)]:
        tied = torch.full([3], value)
        weights = {"in": tied, "out": tied, "half": tied.half(), "count": torch.tensor(epoch), "on": tied == 2}
        write_checkpoint(tmp_path / f"{epoch}.pt", {"model": weights, "epoch": epoch, "step": 10 * epoch})
    average = average_checkpoints([tmp_path / f"{epoch}.pt" for epoch in (2, 9, 4)])
    mean = torch.full([3], 3.0)
    expected = {"in": mean, "out": mean, "half": mean.half(), "count": torch.tensor(9), "on": mean == 3}
    torch.testing.assert_close(average["model"], expected)
    assert (average["epoch"], average["step"], average["merged_epochs"]) == (9, 90, [2, 9, 4])


def test_averaging_refuses_different_models(tmp_path):
    torch.save({"w": torch.ones(2)}, tmp_path / "a.pt")
    torch.save({"w": torch.ones(1)}, tmp_path / "b.pt")
    with pytest.raises(DataError, match="differ in w"):
        average_checkpoints([tmp_path / "a.pt", tmp_path / "b.pt"])


def test_the_average_of_returnns_checkpoints_equals_its_own(shared):
    samples = shared / "compat/returnn-samples"
    average = average_checkpoints([samples / "epoch.002.pt", samples / "epoch.003.pt"])
    expected = read_checkpoint(samples / "average.pt")
    torch.testing.assert_close(average["model"], dict(expected["model"]))
    assert all(average[key] == expected[key] for key in ("epoch", "step", "merged_epochs", "merged_steps"))


def test_a_checkpoint_that_would_run_code_is_refused(tmp_path):
    torch.save({"model": {}, "hook": print}, tmp_path / "a.pt")
    with pytest.raises(DataError, match="could run code"):
        read_checkpoint(tmp_path / "a.pt")


@pytest.mark.parametrize(
    ("schedule", "position", "expected"),
    [
        (specs.OneCycle(peak=2, warmup=0.5, floor=0.1), {"progress": 0.0}, 0.2),
        (specs.OneCycle(peak=2, warmup=0.5, floor=0.1), {"progress": 0.5}, 2),
        (specs.OneCycle(peak=2, warmup=0.5, floor=0), {"progress": 0.875}, 0.5),
        (specs.OneCycle(peak=2, warmup=0, floor=0, decay="cosine"), {"progress": 2 / 3}, 0.5),
        (specs.InverseSqrt(peak=2, warmup_steps=10), {"updates": 4}, 1),
        (specs.InverseSqrt(peak=2, warmup_steps=10), {"updates": 39}, 1),
        (specs.PerEpoch(rates=[1, 2]), {"epoch": 5}, 2),
        (specs.Newbob(rate=3), {}, 3),
        (specs.Newbob(rate=1), {"epoch": 3, "history": history_of(10, 9)}, 1),
        (specs.Newbob(rate=1), {"epoch": 3, "history": history_of(10, 9.95)}, 0.5),
        (specs.Newbob(rate=1, relative=False), {"epoch": 3, "history": history_of(10, 9.95)}, 1),
        (specs.Newbob(rate=1, min_rate=0.8), {"epoch": 3, "history": history_of(10, 11)}, 0.8),
        (specs.Newbob(rate=1, window=2), {"epoch": 4, "history": history_of(10, 5, 5)}, 1),
        (specs.Newbob(rate=1, interval=2), {"epoch": 4, "history": history_of(5, 5, 5)}, 1),
    ],
)
def test_learning_rates(schedule, position, expected):
    start = {"epoch": 1, "epochs": 9, "updates": 0, "progress": 0.0, "history": {}}
    assert build_schedule(schedule, ["dev_loss_ctc"])(Moment(**start | position)) == pytest.approx(expected)
