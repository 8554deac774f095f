"""With RETURNN installed: its demos, its modules and its datasets."""

import ast

import numpy as np
import pytest
import torch

from runtime.formats.learning_rates import EpochData, read_learning_rates
from runtime.returnn.lm_dataset import LmSequences
from runtime.returnn.specs import LmDataset
from runtime.returnn.training_keys import translate_schedule
from runtime.training.protocols import Moment
from runtime.training.schedules import build_schedule
from tests.test_runtime.test_returnn.support import weights
from tests.test_sisyphus.test_against_rwth.conftest import checkout

MEROPE = ("-m", "runtime", "run")
HERE = ("++model", "./epoch", "++learning_rate_file", "./learning_rates")


@pytest.mark.parametrize("name", ["torch", "rf"])
def test_the_demos_train_unchanged(python, returnn, tmp_path, name):
    python(*MEROPE, returnn / f"demos/demo-{name}.config", *HERE, cwd=tmp_path)
    history = read_learning_rates(tmp_path / "learning_rates")
    assert history[5].error["dev_loss_ce"] < history[1].error["dev_loss_ce"] and history[5].error["dev_loss_fer"] < 0.1


# Workers that get a function of the config, chunks, buckets, a parameter that no optimiser trains, and nested dims.
MORE = """
from returnn.forward_iface import ForwardCallbackIface
def _shorten(sequence, **_):
    for x in sequence.data.values():
        x.raw_tensor = x.raw_tensor[:30] if x.dims else x.raw_tensor
    return sequence
dev = forward_data = {"class": "Task12AXDataset", "num_seqs": 5, "fixed_random_seed": 1}
train = {"class": "PostprocessingDataset", "map_seq": _shorten, "dataset": {"class": "Task12AXDataset", "num_seqs": 20}}
chunking, min_chunk_size = ({"data": 20, "classes": 20}, {"data": 10, "classes": 10}), 3
torch_batching = {"class": "BucketOrderingIterDataPipe", "buckets": [(10, 6), (20, 4)], "length_key": "data"}
optimizer = {"class": "adamw", "epsilon": 1e-4, "weight_decay": 0.1, "weight_decay_modules_blacklist": ["rf.BatchNorm"]}
behavior_version, num_epochs, log_verbosity, batching, torch_dataloader_opts = 21, 2, 2, "default", {"num_workers": 0}
model, learning_rate_file, model_outputs, device = "./epoch", "./learning_rates", None, "cpu"
class Normed(Model):
    def __init__(self):
        rf.set_random_seed(1)
        super().__init__()
        self.norm = rf.BatchNorm(in_dim, use_mask=True)
    def __call__(self, x, *, spatial_dim):
        return super().__call__(self.norm(x), spatial_dim=spatial_dim)
def get_model(**_):
    return Normed()
def forward_step(*, model, extern_data, **_):
    scores = model(extern_data["data"], spatial_dim=time_dim)
    _, labels, beam = rf.top_k(scores, axis=out_dim, k=2)
    counts = rf.copy_to_device(time_dim.get_size_tensor(), "cpu") - rf.range_over_dim(beam)
    labels, shorter = rf.slice(labels, axis=time_dim, size=Dim(counts, name="shorter"))
    labels.mark_as_output("labels", shape=[batch_dim, beam, shorter])
class forward_callback(ForwardCallbackIface):
    def init(self, *, model):
        assert isinstance(model, Normed)
    def process_seq(self, *, seq_tag, outputs):
        labels = outputs["labels"]
        assert isinstance(labels, Tensor) and labels.sparse_dim == out_dim
        sizes = labels.dims[1].dyn_size_ext.raw_tensor
        print("found", seq_tag, [row[:size].tolist() for row, size in zip(labels.raw_tensor, sizes)])
"""


def test_an_rf_module_on_their_datasets_trains_and_forwards_as_under_returnn(python, returnn, tmp_path):
    config, found = tmp_path / "returnn.config", []
    text = (returnn / "demos/demo-rf.config").read_text() + MORE
    for name, program in {"ours": MEROPE, "theirs": [returnn / "rnn.py"]}.items():
        (folder := tmp_path / name).mkdir()
        config.write_text(text)
        python(*program, config, cwd=folder)
        config.write_text(text + "task, chunking, torch_batching = 'forward', None, None\n")
        found.append(sorted(x for x in python(*program, config, cwd=folder).splitlines() if x.startswith("found")))
    ours, theirs = (read_learning_rates(tmp_path / name / "learning_rates")[2].error for name in ("ours", "theirs"))
    for key in ("train_loss_ce", "dev_loss_ce", "dev_loss_fer"):
        assert ours[key] == pytest.approx(theirs[key], rel=1e-4)
    trained = [weights(tmp_path / name / "epoch.002.pt") for name in ("ours", "theirs")]
    torch.testing.assert_close(*trained, rtol=1e-3, atol=1e-4)
    assert len(found[0]) == 5 and found[0] == found[1]


WORKERS = """
def _part(files):
    return {"class": "Task12AXDataset", "num_seqs": 4 * len(files), "seq_ordering": "default"}
train = {"class": "DistributeFilesDataset", "files": [__file__] * 2, "get_sub_epoch_dataset": _part, "partition_epoch": 2}
dev, num_epochs = None, 2
learning_rate_control = "constant"
"""  # noqa: E501


def test_their_dataset_may_start_processes_with_functions_of_the_config(python, returnn, tmp_path):
    (tmp_path / "more.py").write_text(WORKERS)
    python(*MEROPE, returnn / "demos/demo-torch.config", "more.py", *HERE, cwd=tmp_path)
    assert read_learning_rates(tmp_path / "learning_rates")[2].error[":meta:global_train_step_end"] == 2


LM = """
import ast, sys
from returnn.datasets.lm import LmDataset
from returnn.log import log
log.initialize(verbosity=[0])
answer = []
for options in ast.literal_eval(sys.argv[1]):
    dataset = LmDataset(**options)
    dataset.initialize()
    dataset.init_seq_order(epoch=1)
    for index in range(4):
        dataset.load_seqs(index, index + 1)
        answer.append((dataset.get_tag(index), {key: dataset.get_data(index, key).tolist() for key in ("data", "delayed")}))
print(answer)
"""  # noqa: E501


@pytest.mark.parametrize("variable", ["RWTH_RETURNN", "RWTH_MINI_RETURNN"])
def test_lm_dataset_serves_what_theirs_does(python, tmp_path, variable):
    (tmp_path / "text").write_text("a b  ab\n\n (a) {b} [noise] c\nb[noise] ü a\nab\n")
    (tmp_path / "symbols").write_text(repr({x: i for i, x in enumerate(["</s>", "a", "b", "ab", "[NOISE]", "?", "_"])}))
    common = {"corpus_file": str(tmp_path / "text"), "orth_symbols_map_file": str(tmp_path / "symbols")}
    common |= {"seq_end_symbol": "</s>", "unknown_symbol": "?", "auto_replace_unknown_symbol": True}
    common |= {"add_delayed_seq_data": True, "delayed_seq_data_start_symbol": "</s>"}
    cases = [common | options for options in ({"word_based": True}, {"word_end_symbol": "_"}, {})]
    theirs = ast.literal_eval(python("-c", LM, cases, cwd=tmp_path, installed=checkout(variable)).splitlines()[-1])
    ours = [LmSequences(LmDataset(**options)).load(index) for options in cases for index in range(4)]
    assert [(tag, {key: x.tolist() for key, x in streams.items()}) for tag, streams in ours] == theirs


NEWBOB = """
import ast, sys
from returnn.config import Config
from returnn.learning_rate_control import load_learning_rate_control_from_config
from returnn.log import log
log.initialize(verbosity=[0])
keys, losses = ast.literal_eval(sys.argv[1])
control, rates = load_learning_rate_control_from_config(Config(keys)), []
for epoch, loss in enumerate(losses, 1):
    rates.append(float(control.get_learning_rate_for_epoch(epoch)))
    control.set_epoch_error(epoch, {"dev_loss": loss})
print(rates)
"""


def test_newbob_gives_their_rates(python, tmp_path):
    keys = {"learning_rate": 0.01, "learning_rates": [0.001, 0.01], "learning_rate_control": "newbob_multi_epoch"}
    keys |= {"newbob_multi_num_epochs": 3, "newbob_multi_update_interval": 1, "newbob_learning_rate_decay": 0.7}
    keys |= {"learning_rate_control_min_num_epochs_per_new_lr": 3, "learning_rate_control_error_measure": "dev_loss"}
    keys |= {"learning_rate_control_relative_error_relative_lr": True}
    losses = np.cumprod(np.random.default_rng(0).normal(0.996, 0.01, 40)).tolist()
    theirs = ast.literal_eval(python("-c", NEWBOB, (keys, losses), cwd=tmp_path).splitlines()[-1])
    translate_schedule(keys)
    schedule, history = build_schedule(keys["schedule"], ["dev_loss"]), {}
    for epoch, loss in enumerate(losses, 1):
        rate = schedule(Moment(epoch=epoch, epochs=40, updates=0, progress=0, history=history))
        history[epoch] = EpochData(rate, {"dev_loss": loss})
    assert len(set(theirs)) > 3 and [data.learning_rate for data in history.values()] == pytest.approx(theirs)
