"""Configs with get_model, train_step and forward_step."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.hdf import HdfFile, write_hdf
from runtime.formats.learning_rates import read_learning_rates
from runtime.returnn.loading import load_config
from tests.by_hand import directions, run

SUMMED_LOSS = """
def train_step(model, extern_data):
    logits, classes = model(extern_data["data"].raw_tensor), extern_data["classes"].raw_tensor.long()
    lengths = extern_data["data"].dims[1].dyn_size_ext.raw_tensor
    valid = torch.arange(logits.shape[1]) < lengths[:, None]
    total = torch.nn.functional.cross_entropy(logits[valid], classes[valid], reduction="sum")
    rf.get_run_ctx().mark_as_loss(total, "ce", scale=0.5, custom_inv_norm_factor=lengths.sum(), **_options)
"""


def weights(name):
    return read_checkpoint(name)["model"]


def test_a_config_in_returnns_style_learns_and_leaves_its_files(trained_experiment):
    history = read_learning_rates("net/learning_rates")
    assert (
        history[3].error["dev_loss_fer"] < 0.2 and history[3].error["dev_loss_ce"] < history[1].error["train_loss_ce"]
    )
    assert list(weights("net/epoch.003.pt")) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert run(num_epochs=4) == run(num_epochs=4, model="whole/epoch") == 0
    torch.testing.assert_close(weights("net/epoch.004.pt"), weights("whole/epoch.004.pt"), rtol=0, atol=0)


@pytest.mark.parametrize(("normalized", "clip"), [(False, None), (True, None), (False, 0.5)])
def test_one_update_is_the_gradient_of_the_sum_or_of_the_mean(experiment, normalized, clip):
    assert run(task="initialize_model", model="start") == 0
    more = f"_options = {{'use_normalized_loss': {normalized}}}{SUMMED_LOSS}"
    options = {"optimizer": "sgd", "batch_size": 999, "num_epochs": 1, "gradient_clip": clip}
    assert run(more=more, import_model_train_epoch1="start.pt", **options) == 0
    network = load_config(["returnn.config"]).model_def.get_model()
    network.load_state_dict(weights("start.pt"))
    points, classes = (torch.tensor(np.concatenate([s[key] for _, s in directions(40)])) for key in ("data", "classes"))
    mean = torch.nn.functional.cross_entropy(network(points), classes)
    (0.5 * mean * (1 if normalized else len(classes))).backward()
    expected = {
        name: p - 0.05 * (p.grad.clamp(-clip, clip) if clip else p.grad) for name, p in network.named_parameters()
    }
    torch.testing.assert_close(dict(weights("net/epoch.001.pt")), expected)
    assert read_learning_rates("net/learning_rates")[1].error["train_loss_ce"] == pytest.approx(mean.item())


def test_the_dynamic_rate_and_the_step_function_know_the_position(experiment, capsys):
    more = """
_step = train_step
def train_step(**given):
    if rf.get_run_ctx().train_flag:
        print(["step", rf.get_run_ctx().epoch, rf.get_run_ctx().step])
    _step(**given)
def dynamic_learning_rate(*, global_train_step, epoch, epoch_continuous, learning_rate, **_):
    print(["rate", epoch, global_train_step, epoch_continuous])
    return learning_rate / (1 + global_train_step)
"""
    assert run(more=more, num_epochs=2, batch_size=999, max_seqs=20, optimizer="{'class': 'adam'}") == 0
    lines = list(map(ast.literal_eval, capsys.readouterr().out.splitlines()))
    assert [line[1:] for line in lines if line[0] == "rate"] == [[1, 0, 0], [1, 1, 0.5], [2, 2, 1], [2, 3, 1.5]]
    assert [line[1:] for line in lines if line[0] == "step"][-4:] == [[1, 0], [1, 1], [2, 2], [2, 3]]
    last = read_learning_rates("net/learning_rates")[2]
    assert (last.learning_rate, last.error[":meta:effective_learning_rate"]) == (0.05, 0.05 / 4)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("extern_data['data'] = {'dim': 3}", "sequence 'seq-00': 'data' has the shape ["),
        ("extern_data['data'] = {'dim': 2, 'dtype': 'int32'}", "holds float32, but is declared as int32"),
        ("extern_data['classes'] = {'dim': 3, 'sparse': True}", "has 4 classes for 'classes', not 3"),
        ("extern_data['clases'] = extern_data.pop('classes')", "lacks. Did you mean 'classes'?"),
        ("extern_data['classes']['dim'] = 5", "has 4 classes or features, but 5 by its 'dim'"),
        ("extern_data['classes'] = {'sparse': True}", "needs its number of classes"),
        ("extern_data['data'] = {'dims': [time_dim, batch_dim]}", "The first must be batch_dim"),
        ("extern_data['data'] = {'dimm': 2}", "no option 'dimm' in Merope. Did you mean 'dim'?"),
        ("train = 'uneven.hdf'", "'data' and 'classes' share Dim(None, name='time'), but have 3 and 2 frames"),
        ("train = 'negative.hdf'", "holds the index -1"),
        ("def train_step(extern_data): extern_data['dat']", "no tensor 'dat'"),
        ("def train_step(): pass", "marked no loss"),
        ("def get_model(): pass", "must return a torch.nn.Module"),
        ("optimizer = {'class': 'adam', 'momentum': 1}", "unexpected keyword argument 'momentum'"),
        ("optimizer = 'addam'", "Did you mean 'adam'?"),
        ("max_seq_length = 1", "leave no sequence"),
    ],
)
def test_what_does_not_fit_is_named(experiment, capsys, more, message):
    write_hdf("uneven.hdf", [("a", {"data": np.zeros((3, 2)), "classes": [0, 1]})])
    write_hdf("negative.hdf", [("a", {"data": np.zeros((2, 2)), "classes": [0, -1]})])
    assert run(more=more) == 2
    assert message in capsys.readouterr().err


def test_a_vocabulary_has_an_unknown_label_and_whole_symbols(experiment):
    Path("letters").write_text("a\nb\n[noise]\n?\n")
    vocab = {"class": "CharacterTargets", "vocab_file": "letters", "unknown_label": "?", "seq_postfix": [0]}
    declared = {"classes": {"vocab": {**vocab, "user_defined_symbols": ["[noise]"], "eos_label": "b"}}}
    template = load_config(["returnn.config"], {"extern_data": repr(declared)}).model_def.extern_data["classes"]
    assert (template.dim, template.vocab.get_seq("b[noise]z"), template.vocab.eos_label_id) == (4, [1, 2, 3, 0], 1)


def test_batches_memory_and_length_limits_are_logged(experiment, capsys):
    options = {"log_batch_size": True, "torch_log_memory_usage": True, "max_seq_length": {"classes": 2}, "dev": None}
    assert run(num_epochs=1, **options) == 0
    short = sum(len(streams["classes"]) == 2 for _, streams in directions(40))
    log = capsys.readouterr().err
    assert f"leave out {40 - short} of 40" in log and f"batch of {short}: data [{short}, 2, 2], 0% padding" in log
    assert "MB resident" in log


def test_preloading_follows_init_for_train(trained_experiment, capsys):
    torch.save({"weight": torch.ones(8, 2), "bias": torch.ones(8)}, "first.pt")

    def preload(use):
        return {"first": {"filename": "first.pt", "prefix": "0.", "checkpoint_key": None, "init_for_train": use}}

    assert run(model="frozen/epoch", preload_from_files=preload("always")) == 0
    assert weights("frozen/epoch.003.pt")["0.weight"].eq(1).all()
    for use in (True, False):
        assert run(task="forward", output_file=f"{use}.hdf", preload_from_files=preload(use)) == 0
    assert not np.allclose(HdfFile("True.hdf")[0]["data"], HdfFile("False.hdf")[0]["data"])
    assert run(preload_from_files=preload(False)) == 0
    assert "does not set init_for_train" in capsys.readouterr().err


def test_datasets_are_joined_by_tag_and_a_label_may_have_no_time_axis(experiment, capsys):
    write_hdf("sizes.hdf", [(tag, {"data": [len(streams["data"])]}) for tag, streams in list(directions(9))[::-1]])
    Path("some").write_text("seq-03\nseq-07\n")
    more = """
forward_data = {
    "class": "MetaDataset",
    "datasets": {"points": dev, "sizes": {"class": "HDFDataset", "files": ["sizes.hdf"]}},
    "data_map": {"data": ("points", "data"), "size": ("sizes", "data")},
    "seq_list_filter_file": "some",
}
extern_data["size"] = {"shape": (), "dim": 9, "sparse": True}
def forward_step(extern_data):
    rf.get_run_ctx().mark_as_output(extern_data["size"], "size")
"""
    assert run(more=more, task="initialize_model") == 0
    assert run(more=more, task="forward", output_file="out.hdf") == 0
    expected = {tag: [len(streams["data"])] for tag, streams in directions(9) if tag in ("seq-03", "seq-07")}
    assert {tag: streams["data"].tolist() for tag, streams in HdfFile("out.hdf").items()} == expected


def test_returnns_checkpoint_has_returnns_loss_and_its_training_goes_on(experiment, shared):
    samples = shared / "compat/returnn-samples"
    more = f"""
extern_data = {{"data": {{"dim": 3}}, "classes": {{"dim": 5, "sparse": True}}}}
train = dev = {{"class": "HDFDataset", "files": [{str(samples / "dense_sparse.hdf")!r}]}}
def get_model():
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 5))
def train_step(model, extern_data):
    data, classes = extern_data["data"], extern_data["classes"]
    frames, labels = (x.dims[1].dyn_size_ext for x in (data, classes))
    log_probs = model(data.raw_tensor).log_softmax(2).transpose(0, 1)
    loss = torch.nn.functional.ctc_loss(log_probs, classes.raw_tensor, frames.raw_tensor, labels.raw_tensor, 0, "sum")
    rf.get_run_ctx().mark_as_loss(loss, "ctc", custom_inv_norm_factor=labels)
"""
    Path("net").mkdir()
    for name in ("epoch.003.pt", "epoch.003.opt.pt", "learning_rates"):
        Path("net", name).write_bytes((samples / name).read_bytes())
    assert run(more=more, task="eval", eval_output_file="scores") == 0
    assert ast.literal_eval(Path("scores").read_text()) == {"dev_loss_ctc": pytest.approx(1.978976)}
    assert run(more=more, num_epochs=4, learning_rate=0.005) == 0
    assert 1.9 < read_learning_rates("net/learning_rates")[4].error["dev_loss_ctc"] < 1.978


def test_an_ogg_zip_serves_normalised_samples_and_labels(experiment, shared):
    samples = shared / "compat/returnn-samples"
    dataset = {"class": "OggZipDataset", "path": str(samples / "fsdd5.ogg.zip"), "audio": {"features": "raw"}}
    dataset["targets"] = {"vocab_file": str(samples / "vocab.txt"), "unknown_label": None}
    more = """
extern_data = {"data": {"dim": 1}, "classes": {"dim": 10, "sparse": True}}
train_step = None
def forward_step(extern_data):
    for key in ("data", "classes"):
        rf.get_run_ctx().mark_as_output(extern_data[key], key)
"""
    assert run(more=more, task="initialize_model") == 0
    assert run(more=more, task="forward", forward_data=json.dumps(dataset), output_file="out.hdf") == 0
    found = [streams for _, streams in sorted(HdfFile("out.hdf").items(), key=lambda item: item[0])]
    assert [streams["data"].shape for streams in found] == [(size, 1) for size in (5148, 2223, 2499, 4577, 3813)]
    assert [(abs(streams["data"]).max(), *streams["classes"]) for streams in found] == [(1, n) for n in (0, 3, 5, 7, 9)]


@pytest.mark.parametrize("task", ["eval", "forward"])
def test_the_functions_are_told_the_epoch_and_the_step_of_the_checkpoint(trained_experiment, capsys, task):
    more = """
def get_model(epoch, step, build=get_model):
    print(epoch, step)
    return build()
def telling(function):
    return lambda **keys: print(rf.get_run_ctx().epoch, rf.get_run_ctx().step) or function(**keys)
train_step, forward_step = telling(train_step), telling(forward_step)
"""
    assert run(more=more, task=task, load_epoch=2, output_file="out.hdf") == 0
    lines, step = capsys.readouterr().out.splitlines(), torch.load("net/epoch.002.pt")["step"]
    assert step > 0 and len(lines) > 1 and set(lines) == {f"2 {step - 1}"}


@pytest.mark.parametrize(("subset", "size"), [(5, 5), (0.25, 10), (99, 40)])
def test_a_fixed_random_subset_is_always_the_same(trained_experiment, subset, size):
    def tags(seed):
        more = f"forward_data = dict(train, fixed_random_subset={subset}, fixed_random_subset_seed={seed})"
        assert run(more=more, task="classify", output_file="labels.txt") == 0
        return {line.split()[0] for line in (trained_experiment / "labels.txt").read_text().splitlines()}

    assert len(first := tags(1)) == size and tags(1) == first and (tags(2) == first) == (size == 40)


def test_a_step_may_sum_and_mark_tensors_as_returnns_do(trained_experiment):
    assert run(task="eval", eval_output_file="usual.py") == 0
    more = """
extern_data = {
    "data": {"dim": 2, "same_dim_tags_as": {"t": time_dim}},
    "classes": {"dim": 4, "sparse": True, "same_dim_tags_as": {"t": time_dim}},
    "seq_tag": {"dtype": "string", "shape": ()},
}
def train_step(model, extern_data):
    data, classes = extern_data["data"], extern_data["classes"].raw_tensor.long()
    losses = torch.nn.functional.cross_entropy(model(data.raw_tensor).transpose(1, 2), classes, reduction="none")
    sums = rf.reduce_sum(rf.convert_to_tensor(losses, dims=data.dims[:2]), axis=time_dim)
    sums.mark_as_loss("ce", custom_inv_norm_factor=rf.reduce_sum(time_dim.get_size_tensor(data.device), axis=batch_dim))
"""
    assert run(more=more, task="eval", eval_output_file="summed.py") == 0
    usual, summed = (ast.literal_eval((trained_experiment / name).read_text()) for name in ("usual.py", "summed.py"))
    assert summed == {"dev_loss_ce": pytest.approx(usual["dev_loss_ce"])}
