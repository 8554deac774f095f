"""The tasks that run a trained model over data, each held against the same network in plain torch."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.hdf import HdfFile, write_hdf
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.priors import read_prior
from runtime.formats.search_output import read_best
from runtime.returnn.loading import load_config
from tests.by_hand import DIRECTIONS, directions, run

DEV = dict(directions(9))


@pytest.fixture
def log_probs(trained_experiment):
    network = load_config(["returnn.config"]).model_def.get_model()
    network.load_state_dict(read_checkpoint("net/epoch.003.pt")["model"])
    return {
        tag: network(torch.tensor(streams["data"])).log_softmax(1).numpy(force=True) for tag, streams in DEV.items()
    }


def test_eval_gives_the_trainers_totals_and_each_sequences_sum(log_probs):
    assert run(task="eval", eval_output_file="totals", eval_output_file_per_seq="each.txt") == 0
    trained = read_learning_rates("net/learning_rates")[3].error
    assert ast.literal_eval(Path("totals").read_text()) == {k: pytest.approx(trained[k]) for k in trained if "dev" in k}
    sums = {tag: -np.choose(DEV[tag]["classes"], log_probs[tag].T).sum() for tag in DEV}
    lines = [line.split(";") for line in Path("each.txt").read_text().splitlines()]
    assert {tag: float(score) for tag, score in lines} == pytest.approx(sums, rel=1e-5)
    as_dict = {"output_per_seq_file_format": "py", "output_per_seq_format": ["seq_len", "score"], "loss_name": "fer"}
    assert run(task="eval", eval_output_file_per_seq="each.py", **as_dict) == 0
    errors = {tag: (log_probs[tag].argmax(1) != DEV[tag]["classes"]).sum() for tag in DEV}
    expected = {tag: {"seq_len": len(log_probs[tag]), "score": errors[tag]} for tag in DEV}
    assert ast.literal_eval(Path("each.py").read_text()) == expected


def test_forward_writes_unpadded_outputs_for_data_without_labels(log_probs):
    write_hdf("unlabelled.hdf", ((tag, {"data": streams["data"]}) for tag, streams in DEV.items()))
    assert run(task="forward", forward_data="unlabelled.hdf", output_file="out.hdf") == 0
    with HdfFile("out.hdf") as file:
        torch.testing.assert_close({tag: streams["data"] for tag, streams in file.items()}, log_probs)


def test_a_callback_gets_beams_of_declared_outputs_with_their_lengths(trained_experiment, capsys):
    more = """
beam_dim, out_dim = Dim(2), Dim(None, dyn_size_ext=rf.Tensor("sizes", [batch_dim, Dim(2)], "int32"))
model_outputs = {"hyps": {"dims": [batch_dim, beam_dim, out_dim], "sparse_dim": Dim(4)}}
def forward_step(extern_data):
    classes, lengths = extern_data["classes"].raw_tensor, time_dim.dyn_size
    rf.get_run_ctx().expected_outputs["hyps"].dims[2].dyn_size_ext.raw_tensor = torch.stack([lengths - 1] * 2, 1)
    rf.get_run_ctx().mark_as_output(torch.stack([classes, classes], 1), "hyps")
class Printer(rf.ForwardCallbackIface):
    def init(self, *, model):
        print(repr(type(model).__name__))
    def process_seq(self, *, seq_tag, outputs):
        print([seq_tag, outputs["hyps"].raw_tensor.tolist(), outputs["hyps"].dims[1].dyn_size_ext.raw_tensor.tolist()])
    def finish(self):
        print(None)
forward_callback = Printer
"""
    assert run(more=more, task="search", search_data="dev") == 0
    first, *sequences, last = map(ast.literal_eval, capsys.readouterr().out.splitlines())
    longest_first = sorted(DEV.items(), key=lambda item: -len(item[1]["data"]))
    expected = [[tag, [s["classes"][:-1].tolist()] * 2, [len(s["classes"]) - 1] * 2] for tag, s in longest_first]
    assert (first, sequences, last) == ("Sequential", expected, None)
    assert run(more=more, task="forward", output_file="out.hdf") == 2
    assert "only the first axis after the batch can vary" in capsys.readouterr().err


def test_classify_names_the_best_label_of_each_frame(log_probs):
    assert run(task="classify", output_file="best.txt") == run(task="classify", output_file="best.py.gz") == 0
    expected = {tag: " ".join(DIRECTIONS[index] for index in log_probs[tag].argmax(1)) for tag in DEV}
    assert dict(line.split(" ", 1) for line in Path("best.txt").read_text().splitlines()) == expected
    assert read_best("best.py.gz") == expected


@pytest.mark.parametrize("form", ["log_softmax(2)", "softmax(2)", "add(3)"])
def test_the_prior_is_the_mean_posterior_however_that_is_given(log_probs, form):
    more = f"""
def forward_step(model, extern_data):
    scores = model(extern_data["data"].raw_tensor).{form}
    rf.get_run_ctx().mark_as_output(scores.transpose(0, 1), "scores", dims=[time_dim, batch_dim, Dim(4)])
"""
    assert run(more=more, task="compute_priors", output_file="prior.txt") == 0
    expected = np.exp(np.concatenate(list(log_probs.values()))).mean(axis=0)
    np.testing.assert_allclose(np.exp(read_prior("prior.txt")), expected, rtol=1e-5)


def test_analyze_counts_frames_and_describes_weights_and_activations(log_probs, capsys):
    assert run(task="analyze", output_file="analysis.json") == 0
    report = json.loads(Path("analysis.json").read_text())
    pairs = [pair for tag in DEV for pair in zip(DEV[tag]["classes"], log_probs[tag].argmax(1), strict=True)]
    assert (report["frames"], report["frame_errors"]) == (len(pairs), sum(true != best for true, best in pairs))
    for true, best in pairs:
        assert report["confusion_matrix"][DIRECTIONS[true]][DIRECTIONS[best]] == pairs.count((true, best))
    stored = read_checkpoint("net/epoch.003.pt")["model"]
    assert report["parameters"]["2.bias"]["max"] == stored["2.bias"].max().item()
    hidden = torch.tensor(np.concatenate([s["data"] for s in DEV.values()])) @ stored["0.weight"].T + stored["0.bias"]
    assert report["activations"]["1"]["std_dev"] == pytest.approx(hidden.tanh().std(correction=0).item(), rel=1e-5)
    assert f"({report['frame_errors']} of {len(pairs)} frames)" in capsys.readouterr().out


def test_analyze_data_keeps_a_small_deviation_beside_a_large_mean(experiment):
    rng = np.random.default_rng(0)
    frames = [rng.normal([1e9, -3], [1e-2, 2], (size, 2)) for size in (50, 0, 1, 200)]
    write_hdf("far.hdf", [(f"s{i}", {"data": x, "classes": [0, 0, 2]}) for i, x in enumerate(frames)], {"classes": 4})
    assert run(task="analyze_data", analyze_dataset="far.hdf", statistics_save_prefix="stats/far") == 0
    np.testing.assert_allclose(np.loadtxt("stats/far.mean.txt"), np.concatenate(frames).mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(np.loadtxt("stats/far.std_dev.txt"), np.concatenate(frames).std(axis=0), rtol=1e-4)
    np.testing.assert_allclose(np.exp(np.loadtxt("stats/far.log_priors.txt")), [2 / 3, 0, 1 / 3, 0])


def test_setting_a_training_up_writes_nothing(experiment, capsys):
    assert run(task="nop_init_net_train") == 0
    assert "Ready to train epoch 1. Sequences: 40 in train, 9 in dev." in capsys.readouterr().err
    assert not Path("net").exists()


def test_a_task_without_a_checkpoint_says_so(experiment, capsys):
    assert run(task="eval") == 2
    assert "There is no checkpoint to load" in capsys.readouterr().err
