"""A setup as that lab writes it: their helpers write the configs, around their models, steps and hooks."""

import os
import sys

from i6_core.returnn import ReturnnConfig, ReturnnForwardJobV2, ReturnnTrainingJob
from i6_experiments.common.setups.returnn.datasets import MetaDataset, OggZipDataset
from i6_experiments.example_setups.librispeech.ctc_rnnt_standalone_2024 import config as helpers
from i6_experiments.example_setups.librispeech.ctc_rnnt_standalone_2024 import serializer
from i6_experiments.example_setups.librispeech.ctc_rnnt_standalone_2024.data.common import TrainingDatasets
from paths import BENCHMARKS, DEV, I6_MODELS, MINI_RETURNN, RETURNN

from jobs import Recog, ScaleTuning, Score, TrainNgram
from runtime.returnn import ROOT
from runtime.specs import BeamSearch, Ngram, ReturnnCtc, TrainedModel, Vocabulary
from sisyphus import tk

HERE = os.getcwd()
PYTHON = tk.Path(sys.executable, hash_overwrite="PYTHON")
serializer.I6_MODELS_REPO_PATH = tk.Path(I6_MODELS)  # in place of a job that clones it

# Equal first weights, and the gradients of the first update in a file.
PROBE = """
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
def get_model(build=get_model, **keys):
    torch.manual_seed(0)
    network = build(**keys)
    def save(*_):
        if not os.path.exists("first_gradients.pt"):
            torch.save({name: each.grad for name, each in network.named_parameters()}, "first_gradients.pt")
    register_optimizer_step_pre_hook(save)
    return network
"""
# The dev data is one batch, since we would order it otherwise, and these networks see their padding.
TRAINING = {"batch_size": 10**6, "max_seqs": 6, "learning_rates": [3e-3, 3e-3, 1e-2]}
ADAMW = {"class": "adamw", "epsilon": 1e-4, "weight_decay": 0.1}


def data(name, vocabulary, audio_key, labels_key):
    archive = OggZipDataset(
        files=[tk.Path(f"{HERE}/{name}.zip")],
        audio_options={"features": "raw", "peak_normalization": True, "preemphasis": 0.97},
        target_options={"vocab_file": tk.Path(f"{HERE}/{vocabulary}"), "unknown_label": None},
        seq_ordering="default",
    )
    streams = {audio_key: ("zip_dataset", "data"), labels_key: ("zip_dataset", "classes")}
    return MetaDataset(data_map=streams, datasets={"zip_dataset": archive}, seq_order_control_dataset="zip_dataset")


def train(config, root, epochs):
    options = {"device": "cpu", "cpu_rqmt": 1, "mem_rqmt": 1, "returnn_python_exe": PYTHON, "returnn_root": root}
    return ReturnnTrainingJob(config, num_epochs=epochs, **options)


def for_mini_returnn():
    features = {"sample_rate": 8000, "win_size": 0.025, "hop_size": 0.01, "f_min": 60, "f_max": 3800, "min_amp": 1e-10}
    frontend = {f"conv{n}_channels": 4 for n in (1, 2, 3, 4)} | {"conv_kernel_size": (3, 3), "conv_padding": None}
    for n in (1, 2):
        frontend |= {f"pool{n}_kernel_size": (2, 1), f"pool{n}_stride": (2, 1), f"pool{n}_padding": None}
    sizes = {
        "feature_extraction_config": features | {"num_filters": 16, "center": False},
        "frontend_config": frontend | {"in_features": 16, "out_features": 16, "activation_str": "ReLU"},
        "specaug_config": {"repeat_per_n_frames": 25, "max_dim_time": 2, "num_repeat_feat": 2, "max_dim_feat": 2},
        "specauc_start_epoch": 9,
        "label_target_size": 3,
        "conformer_size": 16,
        "num_layers": 2,
        "num_heads": 2,
        "ff_dim": 32,
        **{f"{part}_dropout": 0.0 for part in ("att_weights", "conv", "ff", "mhsa", "final")},
        "conv_kernel_size": 5,
    }
    network = {
        "network_module": "ctc.conformer_1023.i6modelsV1_VGG4LayerActFrontendV1_v6",
        "net_args": {"model_config_dict": sizes},
    }
    training, dev = (data(name, "vocab.py", "raw_audio", "labels") for name in ("train", "dev"))
    datasets = TrainingDatasets(train=training, cv=dev, devtrain=dev, datastreams={}, prior=dev)
    keys = {"optimizer": ADAMW, "gradient_clip_norm": 1.0, "max_seq_length": {"audio_features": 35 * 16000}}
    config = helpers.get_training_config(
        datasets, config=TRAINING | keys, post_config={"num_workers_per_gpu": 0}, **network
    )
    config.python_epilog.append(PROBE)

    theirs = tk.Path(MINI_RETURNN)
    ours = tk.Path(ROOT, hash_overwrite=theirs.hash_overwrite or (theirs.creator, theirs.path))
    job = train(config, ours, 2)
    assert job.job_id() == train(config, theirs, 2).job_id()
    tk.register_output("mini/learning_rates", job.out_learning_rates)

    decoder = {
        "decoder": "ctc.decoder.greedy_bpe_ctc_v3",
        "decoder_args": {"config": {"returnn_vocab": f"{HERE}/vocab.py"}},
    }
    search = ReturnnForwardJobV2(
        model_checkpoint=job.out_checkpoints[2],
        returnn_config=helpers.get_forward_config(config={"forward": dev.as_returnn_opts()}, **network, **decoder),
        output_files=["search_out.py"],
        **{"device": "cpu", "cpu_rqmt": 1, "mem_rqmt": 1, "returnn_python_exe": PYTHON, "returnn_root": ours},
    )
    tk.register_output("mini/search_out.py", search.out_files["search_out.py"])


def for_returnn():
    """RETURNN itself trains this one."""
    code = f"""
import functools, os, sys, torch
sys.path[:0] = {[I6_MODELS, BENCHMARKS, f"{HERE}/recipe"]}
from i6_experiments.users.berger.pytorch.train_steps.ctc import train_step
from i6_experiments.users.berger.pytorch.forward.basic import forward_step
from i6_experiments.users.berger.pytorch.forward.prior_callback import ComputePriorCallback as forward_callback
from returnn_conformer import Model
get_model = functools.partial(Model, dim=16, layers=2, classes=4)
_to = torch.Tensor.to  # that step names its device
torch.Tensor.to = lambda self, *where, **keys: self if where == ("cuda",) else _to(self, *where, **keys)
"""
    keys = {
        **{name: data(name, "with_blank.py", "data", "classes").as_returnn_opts() for name in ("train", "dev")},
        "extern_data": {"data": {"dim": 1}, "classes": {"dim": 4, "sparse": True}},
        "model_outputs": {"log_probs": {"dim": 4}},
        "backend": "torch",
        "optimizer": ADAMW,
        "torch_dataloader_opts": {"num_workers": 0},
    }
    job = train(ReturnnConfig(TRAINING | keys, python_epilog=[code, PROBE]), tk.Path(RETURNN), 22)
    tk.register_output("returnn/learning_rates", job.out_learning_rates)

    model = TrainedModel(
        model_def=ReturnnCtc(config=job.out_returnn_config_file, sample_rate=8000, blank=0),
        vocabulary=Vocabulary(file=tk.Path(f"{HERE}/with_blank.py"), unit="word"),
        checkpoint=job.out_checkpoints[22].path,
    )
    dev = tk.Path(DEV)
    search = BeamSearch(size=4, lm=Ngram(file=TrainNgram(tk.Path(f"{HERE}/text"), 2).out_arpa))
    tuning = ScaleTuning(Recog(model, dev, search).out_scores, dev, fixed={"am": 1})
    tk.register_output("wer", Score(Recog(model, dev, search.replace(scales=tuning.out_tuned)).out_best, dev).out_wer)


def py():
    for_mini_returnn()
    for_returnn()
