"""What i6_core's jobs and the lab's steps expect of a RETURNN."""

import runpy
import sys

import pytest
import torch

from runtime.returnn import ROOT
from tests.test_runtime.test_returnn.support import MAINLINE, weights


def test_the_averaging_tool_takes_the_command_line_of_i6_cores_job(tmp_path, monkeypatch, in_process):
    files = [str(tmp_path / f"epoch.00{epoch}.pt") for epoch in (1, 2)]
    for epoch, file in enumerate(files, 1):
        torch.save({"model": {"weight": torch.full([2], float(epoch))}, "epoch": epoch, "step": epoch}, file)
    monkeypatch.setattr(sys, "argv", ["tool", "--checkpoints", *files, "--output_path", str(tmp_path / "mean.pt")])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(f"{ROOT}/tools/torch_avg_checkpoints.py", run_name="__main__")
    assert weights(tmp_path / "mean.pt")["weight"].tolist() == [1.5, 1.5]


def test_the_context_tells_the_stage(run, capsys):
    more = "def train_step(step=train_step, **given):\n    print(rf.get_run_ctx().stage)\n    step(**given)"
    assert run(MAINLINE + more) == 0
    assert set(capsys.readouterr().out.split()) == {"train_step"}
