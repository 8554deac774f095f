import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from runtime.cli import main
from runtime.config.overrides import parse_override
from runtime.returnn.loading import load_config
from runtime.specs import AdamW, Constant, Newbob, PerEpoch, Sgd, SpecError
from runtime.specs.configs.training import Cleanup
from runtime.specs.functions import TorchOptimizer
from tests.by_hand import run
from tests.support import ROOT

PLAIN = """
from runtime.specs import Blstm, Ctc
model_def = Ctc(encoder=Blstm(layers=1, dim=4))
train, model = "train.jsonl", "net/epoch"
num_epochs, batch_size, optimizer = 2, 100, {"class": "adamw"}
learning_rate = 0.1
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(*texts, base=PLAIN, **overrides):
        for number, text in enumerate([base, *texts]):
            Path(f"{number}.config").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config([f"{number}.config" for number in range(len(texts) + 1)], overrides)

    return load


def test_later_files_win_and_overrides_win_over_all(load):
    config = load(
        json.dumps({"num_epochs": 5, "max_seqs": 7, "dev": None}), "random_seed = 2 * num_epochs", max_seqs="-1"
    )
    assert (config.training.epochs, config.training.seed, config.training.max_seqs) == (5, 10, None)


@pytest.mark.parametrize("text, named", [("", "max_seqs, train"), ('provenance = "provenance.json"', "max_seqs")])
def test_of_a_jobs_config_only_overrides_are_named_as_unused(load, caplog, text, named):
    caplog.set_level("INFO", "runtime")
    load(text, base='max_seqs, train, model = 1, "a", "b"', task="cleanup_old_models", max_seqs="2")
    assert caplog.messages == [f"The task cleanup_old_models does not use {named}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['# größer\r\n{"num_epochs": 5,\r\n}', "# größer\r\nnum_epochs = 5\r\n"])
def test_files_may_come_from_windows(load, text, encoding):
    assert load(text.encode(encoding)).training.epochs == 5


def test_what_a_file_derives_follows_the_overrides(load):
    text = "size = 3\nbatch_size = 10 * size\nrandom_seed = config.int('run', 1)\nmax_seqs = globals().get('most', 1)"
    config = load(text, size="4", run="9", most="6", model="7")
    assert (config.training.batch_labels, config.training.seed, config.training.max_seqs) == (40, 9, 6)
    assert config.model == Path("7")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("-1e-3", -0.001), ("+-0.5", -0.5), ("200 * 160", 32000), ("true", True), ("None", None)],
        *[("[1, 'a']", [1, "a"]), ('{"class": "sgd"}', {"class": "sgd"}), ("Constant(rate=1)", Constant(rate=1))],
        *[(text, text) for text in ("eval", "net/epoch.001", "config:go", "out(1)", "laplace:.10", "a,b", "", "1/0")],
    ],
)
def test_an_override_is_a_value_or_else_text(text, value):
    assert parse_override(text).value == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("num_epoch = 3", "no key 'num_epoch'. Did you mean 'num_epochs'"),
        ("learning_rat = 3", "Did you mean 'learning_rate'"),
        ("num_epoch = 3\ndef f(num_epoch):\n    return lambda: num_epoch", "no key 'num_epoch'"),
        ("seed = 3\ndef f():\n    for seed in range(2): print(seed)", "no key 'seed'"),
        ("seed = 3\ndef f():\n    from random import seed", "no key 'seed'"),
        ("x = 1\nreturn x", "line 2: 'return' outside function"),
        ("zebra = 3", "begin its name with _"),
        ("num_epochs = '3'", "num_epochs must be a whole number, not '3'"),
        ("task = 'nop'\nnum_epochs = 'x'", "num_epochs must be a whole number"),
        ("task = 'evl'", "Did you mean 'eval'"),
        ("def dynamic_learning_rat(**_): pass", "Did you mean 'dynamic_learning_rate'"),
        ("\nencoder = Blstm(layer=1)", r"1.config, line 2: Blstm has no option 'layer'. Did you mean 'layers'"),
        ("x = (", "1.config, line 1: .* never closed"),
        ("use_tensorflow = True\nfrom returnn.tf.util.data import Dim", "is a TensorFlow config"),
        ("import tensorflow as tf", "is a TensorFlow config"),
        ('{"backend": "tensorflow-net-dict"}', "is a TensorFlow config"),
        ("use_theano = True", "is a Theano config"),
        ("task train\nnum_epochs 3\n", "Theano"),
        ("gradient_noise = 0.1", "does not support RETURNN's gradient_noise"),
        ("def epoch_end(**_): pass", "does not support RETURNN's epoch_end"),
        ("load = 'other.pt'", "import_model_train_epoch1"),
        ("from runtime.specs import OneCycle\nschedule = OneCycle(peak=1)", "learning_rate would have no effect"),
        ("train = {'class': 'LibriSpeechCorpus'}", "train has the class 'LibriSpeechCorpus'.* Dump it to HDF"),
        ("zebra, num_epoch = 1, 2", "no key 'zebra'.*\\n.*no key 'num_epoch'"),
        ("del learning_rate", r"'train' needs a value for schedule \(or learning_rate\)"),
        ("train = {'class': 'HDFDataset', 'files': ['a'], 'window': 3}", "HDFDataset has no option 'window'"),
        ("train = {'class': 'OggZipDataset', 'path': 'a', 'audio': {}}", "not 'mfcc'"),
        ("dev = {'class': 'HDFDataset', 'files': ['a'], 'partition_epoch': 2}", "dev is always read whole"),
        ("torch_distributed = {'backend': 'mpi'}", "no option 'backend'"),
        ("torch_amp = {'dtype': 'float16', 'grad_scaler': None}", "grad_scaler cannot be set"),
    ],
)
def test_mistakes_are_refused_with_a_remedy(load, text, message):
    with pytest.raises(SpecError, match=message):
        load(text)


@pytest.mark.parametrize(
    "use",
    [
        "def f():\n    return lambda: [width for _ in range(2)]",
        "def f(width=width):\n    return width",
        "class Options:\n    width = width",
        "def f():\n    global width\n    width = width + 1",
        "def f():\n    return config.typed_dict['width']",
        "if False:\n    print(width)",
    ],
)
def test_a_variable_that_is_read_anywhere_need_not_be_a_key(load, use):
    assert load(f"width = 3\n{use}").training.epochs == 2


def test_a_network_dict_is_told_what_it_is(load):
    with pytest.raises(SpecError, match="is a TensorFlow or Theano config"):
        load(base="network = {'output': {'class': 'softmax'}}")


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("", "schedule", Constant(rate=0.1)),
        ("learning_rates = {2: 0.5, 4: 0.2}", "schedule", PerEpoch(rates=[0.1, 0.5, 0.5, 0.2])),
        (
            "learning_rate_control, newbob_multi_num_epochs = 'newbob_multi_epoch', 3",
            "schedule",
            Newbob(rate=0.1, window=3, interval=3),
        ),
        ("import numpy\nlearning_rates = numpy.linspace(1, 2, 2)", "schedule", PerEpoch(rates=[1, 2])),
        (
            "learning_rate_control, learning_rates, min_learning_rate = 'newbob_multi_epoch', [0.01], 1e-5\n"
            "newbob_multi_num_epochs, newbob_multi_update_interval, newbob_learning_rate_decay = 3, 1, 0.9",
            "schedule",
            Newbob(rate=0.1, first_rates=[0.01], min_rate=1e-5, window=3, decay=0.9),
        ),
        ("learning_rate_control = 'newbob_abs'", "schedule", Newbob(rate=0.1, relative=False)),
        (
            "from runtime.specs import Constant\nschedule = Constant(rate=2 * learning_rate)",
            "schedule",
            Constant(rate=0.2),
        ),
        ("optimizer = {'class': 'AdamW', 'epsilon': 1e-6}", "optimizer", AdamW(eps=1e-6)),
        ("optimizer = 'sgd'", "optimizer", Sgd()),
        (
            "optimizer = {'class': 'nadam', 'epsilon': 0.1}",
            "optimizer",
            TorchOptimizer(name="nadam", options={"eps": 0.1}),
        ),
        ("torch_amp = {'dtype': 'bfloat16', 'grad_scaler': None}", "precision", "bfloat16"),
        ("torch_distributed = {'reduce_type': 'param', 'param_sync_step': 5}", "average_every", 5),
        ("batch_size = {'data': 9}", "batch_labels", 9),
        ("train = {'class': 'HDFDataset', 'files': ['a'], 'partition_epoch': 4}", "partition_epoch", 4),
        ("max_seqs, device = float('inf'), None", "max_seqs", None),
        ("log_verbosity = [4]", "log_verbosity", 4),
        ("cleanup_old_models = {'keep': {9, 3}}", "cleanup_old_models", Cleanup(keep=[3, 9])),
        *[(f"chunking = {value}", "chunking", "4:2") for value in ("4, 2", {"size": 4, "step": 2})],
        ("chunking = '0'", "chunking", None),
        ("gradient_clip_norm = 2", "gradient_clip_global_norm", 2),
        ("gradient_clip_norm = 2\nrandom_seed = gradient_clip_norm", "gradient_clip_global_norm", None),
        ("torch_amp_options = {'dtype': 'bfloat16'}", "precision", "bfloat16"),
        (
            "inner = {'class': 'HDFDataset', 'files': ['a'], 'partition_epoch': 4, 'random_seed_offset': 1}\n"
            "def train():\n    return {'class': 'MultiProcDataset', 'dataset': inner, 'num_workers': 2}",
            "partition_epoch",
            4,
        ),
        ('// of JSON\n{\n  // the seed\n  "random_seed": 3}', "seed", 3),
        ("gradient_clip, gradient_noise, log = 0, 0.0, ['stdout']", "log", ()),
    ],
)
def test_returnns_keys_become_specs(load, text, key, expected):
    config = load(text)
    assert (vars(config) | vars(config.training))[key] == expected


def test_the_checkpoint_is_the_last_unless_one_is_named(load, tmp_path):
    (tmp_path / "net").mkdir()
    for name in ("epoch.002.pt", "epoch.010.pt", "epoch.010.opt.pt", "epoch.011.at-3.pt"):
        (tmp_path / "net" / name).touch()
    chosen = [
        load("dev = 'd'", task="eval", **keys).load for keys in ({}, {"load_epoch": "2"}, {"load": "net/epoch.002"})
    ]
    assert [path.name for path in chosen] == ["epoch.010.pt", "epoch.002.pt", "epoch.002.pt"]


def test_the_log_opens_with_the_facts_of_the_run_and_keeps_the_loaders_notes(experiment):
    assert run(task="nop", log="logs/run.log", behavior_version=21, newbob_error_threshold=-1e-3) == 0
    versions, host, command, note, _ = (experiment / "logs/run.log").read_text().splitlines()
    assert "Merope" in versions and "Python 3" in versions and "torch 2" in versions
    assert f"Host {os.uname().nodename}" in host and "device cpu" in host
    assert "merope run returnn.config more.py ++task nop" in command and command.endswith("-0.001")
    assert note.endswith("have no effect in Merope: behavior_version")


def test_a_low_verbosity_is_quiet(experiment, capsys):
    assert run(task="nop", log_verbosity=0, behavior_version=21) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [(["++num_epochs"], "is no override"), (["++num_epoch", "3"], "Did you mean"), (["absent.py"], "no config file")],
)
def test_a_bad_command_line_is_one_message(experiment, capsys, words, message):
    assert run(*words) == 2
    assert message in capsys.readouterr().err


def test_a_function_of_the_config_can_be_the_task(experiment, capsys):
    more = "def greet():\n    print('hidden is', hidden)"
    assert run(more=more, task="config:greet", hidden=5) == run(task="optional-config:greet") == 0
    assert capsys.readouterr().out == "hidden is 5\n"
    assert run(more=more, task="config:great") == 2
    assert "Did you mean 'greet'" in capsys.readouterr().err


def test_help_after_the_files_is_help(experiment, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["run", "returnn.config", "--help"])
    assert "++key value" in capsys.readouterr().out


def test_nop_and_help_import_no_torch(tmp_path):
    declared = "from runtime.frontend import batch_dim\nextern_data = {'data': {'dim': 3}}\ndef get_model(): pass\n"
    (tmp_path / "config.py").write_text(declared + "task, learning_rate = 'nop', 0.1")
    script = f"""
import contextlib, sys
from runtime.cli import COMMANDS, main
for command in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
sys.exit(main(["run", {str(tmp_path / "config.py")!r}]) or "torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def test_a_signal_prints_the_stack_of_every_thread_and_the_run_goes_on(tmp_path):
    (tmp_path / "config.py").write_text("""
import os, signal, threading
task = "config:work"
def waiting(started):
    started.set()
    threading.Event().wait()
def work():
    threading.Thread(target=waiting, args=[started := threading.Event()], daemon=True).start()
    started.wait()
    signal.raise_signal(signal.SIGUSR2)
    print("still here")
""")
    command = [sys.executable, "-m", "runtime", "run", tmp_path / "config.py"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "in waiting" in result.stderr and "in work" in result.stderr and result.stdout == "still here\n"
