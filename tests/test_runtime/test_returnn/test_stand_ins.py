"""Configs for RETURNN, where it is not installed."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from runtime.formats.hdf import HdfFile
from runtime.formats.learning_rates import EpochData, read_learning_rates
from runtime.returnn import ROOT, imports
from runtime.returnn.loading import load_config
from runtime.training.protocols import Moment
from runtime.training.schedules import build_schedule
from tests.test_runtime.test_returnn.support import MAINLINE, weights

CALLBACK = """
from returnn.forward_iface import ForwardCallbackIface
def forward_step(*, model, extern_data, **_):
    assert rf.get_run_ctx().expected_outputs is None
    rf.get_run_ctx().mark_as_output(model(extern_data["audio"].raw_tensor, time_dim.dyn_size)[0], "scores")
class forward_callback(ForwardCallbackIface):
    def process_seq(self, *, seq_tag, outputs):
        print(seq_tag, outputs["scores"].raw_tensor.shape[1])
"""


def test_every_stand_in_exists(run):
    imports.provide()
    for module, names in imports.STAND_INS.items():
        assert all(getattr(importlib.import_module(module), name) is not None for name in names)
    assert not imports.is_installed() and not imports.is_installed("returnn.absent")


def test_a_config_trains_and_forwards_as_it_is(run, capsys):
    assert run(MAINLINE, num_epochs=3) == 0
    history = read_learning_rates("net/learning_rates")
    assert history[3].error["dev_loss_ctc"] < history[1].error["dev_loss_ctc"]
    assert "max_seq_length has no effect on audio_features" in capsys.readouterr().err
    for options in ({}, {"model": None, "allow_random_model_init": True}):
        assert run(MAINLINE + CALLBACK, task="forward", forward_data="dev", **options) == 0
        assert sorted(capsys.readouterr().out.splitlines()) == [f"dev-{number} 4" for number in range(6)]
    assert run(MAINLINE + CALLBACK, task="forward", model=None) == 2


@pytest.mark.parametrize(
    ("options", "decayed"),
    [
        ("", ["gain", "output.weight"]),
        ("weight_decay_modules_blacklist=['torch.nn.Linear']", ["gain"]),
        ("weight_decay_custom_include_check=lambda param, **_: param.shape == (4,)", ["output.bias"]),
    ],
)
def test_weights_are_decayed_by_returnns_rule(run, options, decayed):
    more = f"""
optimizer = dict({{"class": torch.optim.SGD}}, weight_decay=1, {options})
def train_step(model, **_):
    rf.get_run_ctx().mark_as_loss(0 * sum(each.sum() for each in model.parameters()), "none")
"""
    assert run(MAINLINE + more, dev=None) == 0
    start = load_config(["returnn.config"]).model_def.get_model().state_dict()
    assert [name for name, value in weights("net/epoch.001.pt").items() if not value.equal(start[name])] == decayed


def test_other_names_are_variables_that_the_global_config_gives(run, capsys):
    more = """
corners, num_epoch, schedule, training = (1, 2), 5, "mine", True
def dynamic_learning_rate(**_):
    from returnn.config import get_global_config
    return get_global_config().float_list("corners")[1] / 100
"""
    assert run(MAINLINE + more) == 0
    assert read_learning_rates("net/learning_rates")[1].error[":meta:effective_learning_rate"] == 0.02
    assert "reads them: corners, num_epoch (did you mean num_epochs?)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("class Model(rf.Module): pass", "no stand-in for returnn.frontend.Module"),
        ("from returnn.frontend.encoder import conformer", "no stand-in for returnn.frontend.encoder"),
        ("from returnn.util.basic import NumbersDict", "no stand-in for returnn.util.basic.NumbersDict"),
        ("def train_step(**_): rf.relu", "no stand-in for returnn.frontend.relu"),
        ("dev = {'class': 'Task12AXDataset'}", "dev has the class 'Task12AXDataset'"),
        ("train = _data('train', epoch_wise_filter={(1, 2): {}})", "no option 'epoch_wise_filter'"),
        ("chunking = {'audio': 8}, {'audio': 4}", "leaves chunking for each key"),
        ("batch_size = {'audio': 8, 'labels': 4}", "a batch size that is not one number"),
    ],
)
def test_what_needs_returnn_says_so(run, capsys, more, message):
    assert run(MAINLINE + more) == 2
    error = capsys.readouterr().err
    assert message in error and "pip install" in error and "Traceback" not in error


def test_updates_that_are_not_finite_are_left_out_on_request(run, capsys):
    more = """
def train_step(step=train_step, **given):
    step(**given)
    rf.get_run_ctx().mark_as_loss(torch.tensor(float("nan" if rf.get_run_ctx().step == 1 else 0)), "spoilt")
"""
    assert run(MAINLINE + more) == 2
    assert run(MAINLINE + more, stop_on_nonfinite_train_score=False) == 0
    assert read_learning_rates("net/learning_rates")[1].error[":meta:skipped_updates"] == 1


def test_newbob_waits_and_weighs_the_change_by_the_rate(run):
    more = """
learning_rate, learning_rates, learning_rate_control = 1.0, [], "newbob"
learning_rate_control_min_num_epochs_per_new_lr, learning_rate_control_relative_error_relative_lr = 2, True
"""
    Path("newbob.config").write_text(MAINLINE + more)
    schedule, history = build_schedule(load_config(["newbob.config"]).training.schedule, ["dev_loss"]), {}
    for epoch, loss in enumerate([100, 100, 100, 99.3, 99.2, 99], 1):  # 0.7% is enough at half the rate
        rate = schedule(Moment(epoch=epoch, epochs=6, updates=0, progress=0, history=history))
        history[epoch] = EpochData(rate, {"dev_loss": loss})
    assert [data.learning_rate for data in history.values()] == [1, 1, 0.5, 0.5, 0.5, 0.25]


def test_the_hdf_writer_cuts_off_padding(run):
    imports.provide()
    from returnn.datasets.hdf import SimpleHDFWriter

    writer = SimpleHDFWriter("out.hdf", dim=None, ndim=1)
    writer.insert_batch(torch.tensor([[1, 2], [3, 0]]).numpy(), [2, 1], ["a", "b"])
    writer.close()
    assert {tag: streams["data"].tolist() for tag, streams in HdfFile("out.hdf").items()} == {"a": [1, 2], "b": [3]}


def test_rnn_py_is_merope_run(tmp_path):
    (tmp_path / "config").write_text("def show():\n    import returnn.tensor\n    print([size])\nsize = 1")
    command = [sys.executable, f"{ROOT}/rnn.py", "config", "++task", "config:show", "++size", "2"]
    assert ast.literal_eval(subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1]) == [2]
