"""merope average and merope inspect."""

import math

import pytest
import torch

from runtime.cli import main
from runtime.formats.checkpoint import read_checkpoint


@pytest.fixture
def samples(shared):
    return shared / "compat/returnn-samples"


def inspect(capsys, *words, status=0):
    assert main(["inspect", *map(str, words)]) == status
    return "".join(capsys.readouterr())


@pytest.mark.parametrize("names", [["002,003"], ["002", "003"], ["002:003", "--separator", ":"]])
def test_the_average_is_returnns(samples, tmp_path, names):
    affixes = ["--prefix", f"{samples}/epoch.", "--postfix", ".pt"]
    assert main(["average", *affixes, "--checkpoints", *names, "--output_path", str(tmp_path / "mean.pt")]) == 0
    ours, theirs = read_checkpoint(tmp_path / "mean.pt"), read_checkpoint(samples / "average.pt")
    torch.testing.assert_close(dict(ours["model"]), dict(theirs["model"]))
    assert all(ours[key] == theirs[key] for key in ("epoch", "step", "merged_epochs", "merged_steps"))


def test_an_average_never_replaces_one_of_its_inputs(tmp_path, capsys):
    torch.save({"w": torch.ones(1)}, file := str(tmp_path / "a,b.pt"))
    assert main(["average", file, "-o", file]) == 2
    assert "would be lost" in capsys.readouterr().err


def test_inspect_lists_weights_and_shows_one(samples, capsys):
    listing = inspect(capsys, samples / "epoch.003.pt", "--mmap", "--device", "cpu")
    assert (
        "  0.weight: float32 [4, 3]\n" in listing and "step: 6" in listing and "Tensors: 4, with 41 values" in listing
    )
    one = inspect(capsys, samples / "epoch.003.pt", "--key", "0.weight", "--printoptions", "precision=6")
    assert "[[-0.484904" in one and "2.weight" not in one
    assert "Did you mean '0.weight'" in inspect(capsys, samples / "epoch.003.pt", "--key", "0.wieght", status=2)
    assert "NumPy" in inspect(capsys, samples / "epoch.003.pt", "--printoptions", "digits=6", status=2)


def test_inspect_names_the_optimisers_moments_by_parameter(samples, capsys):
    expected = torch.load(samples / "epoch.003.opt.pt")["optimizer"]["state"][1]["exp_avg"]
    shown = inspect(capsys, samples / "epoch.003.opt.pt", "--key", "2.weight/exp_avg", "--stats_only")
    assert f"min {expected.min():.4g}, max {expected.max():.4g}" in shown and "[[" not in shown


def test_inspect_finds_what_is_not_finite_and_what_stands_out(tmp_path, capsys):
    weights = {
        "bad": torch.tensor([1, 3, math.nan, -math.inf]),
        "large.bias": torch.full([2], 900.0, dtype=torch.bfloat16),
        "others": [torch.zeros(0), torch.ones(2, dtype=torch.bool), torch.eye(2).to_sparse(), torch.tensor(1j)],
    }
    torch.save(weights, file := tmp_path / "odd.pt")
    assert "Not finite: bad has 1 NaN and 1 inf" in inspect(capsys, file, status=1)
    everything = inspect(capsys, file, "--all_tensors", status=1)
    assert (
        "mean 2, std_dev 1, min 1, max 3, nan 1, inf 1" in everything and "magnitudes:\n  large.bias: 900" in everything
    )
    assert "magnitudes:\n  bad: 3" in inspect(capsys, file, "--stats", "--interesting_exclude", "*.bias", status=1)
