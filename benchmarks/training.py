"""Training beside RETURNN, and InitModel beside bare torch. Whole processes are measured, on one thread.

    python benchmarks/training.py [--fsdd ARCHIVE] [--returnn-python PYTHON]

Both train one network on connected digits: 40 log-mel features, two stride-2 convolutions of width 128, a 2x96 BLSTM
and word CTC, with AdamW and batches of 30 padded seconds. The time of a run on a single batch is subtracted.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from runtime import specs
from runtime.data.datasets import AudioDataset
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.hdf import write_hdf
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs._render import render_config
from runtime.specs.configs.corpora import PrepareDigitsConfig
from runtime.specs.configs.training import InitializeConfig, TrainConfig
from runtime.tasks import run_task
from runtime.text.tokenizer import load_tokenizer

RATE, EPOCHS = 8000, 2
MEROPE = [sys.executable, "-m", "runtime", "run"]
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SMALL = specs.Ctc(
    features=specs.LogMel(sample_rate=RATE, bins=40),
    encoder=specs.Blstm(layers=2, dim=96, subsampling=specs.Subsampling(channels=128, kernel=5)),
)
LARGE = specs.Transducer(encoder=specs.Conformer(layers=16, dim=512, heads=8), joint_dim=640)

# The network as a RETURNN user writes it in plain torch, reading raw audio from HDF.
RETURNN_CONFIG = """
import torch
import returnn.frontend as rf
from returnn.tensor import Dim, batch_dim
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

backend, task, device, behavior_version, log_verbosity = "torch", "train", "cpu", 21, 2
extern_data = {{"data": {{"dim": 1}}, "classes": {{"dim": 10, "sparse": True, "dims": [batch_dim, Dim(None)], "dtype": "int32"}}}}
train = {{"class": "HDFDataset", "files": [{hdf!r}], "seq_ordering": "laplace:.200", "cache_byte_size": 0}}
batch_size, max_seqs, num_epochs, model = {{"data": 240000}}, -1, {epochs}, {model!r}
optimizer, learning_rate, gradient_clip_global_norm = {{"class": "adamw"}}, 1e-3, 5.0

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("filters", torch.load({filters!r}))
        self.convolutions = nn.Sequential(nn.Conv1d(40, 128, 5, 2, 2), nn.ReLU(), nn.Conv1d(128, 128, 5, 2, 2), nn.ReLU())
        self.lstm = nn.LSTM(128, 96, 2, batch_first=True, bidirectional=True, dropout=0.1)
        self.output = nn.Linear(192, 11)

def get_model(**_):
    return Net()

def train_step(*, model, extern_data, **_):
    audio, labels = extern_data["data"], extern_data["classes"]
    samples, counts = audio.dims[1].dyn_size_ext.raw_tensor, labels.dims[1].dyn_size_ext.raw_tensor
    spectrum = torch.stft(audio.raw_tensor[:, :, 0], 256, 80, 200, torch.hann_window(200), return_complex=True)
    x = (model.filters.T @ spectrum.abs().square() + 1e-8).log()
    x = model.convolutions((x - x.mean(2, keepdim=True)) / (x.std(2, keepdim=True) + 1e-3)).transpose(1, 2)
    frames = (samples // 80 + 4) // 4
    x = pad_packed_sequence(model.lstm(pack_padded_sequence(x, frames, True, False))[0])[0]
    log_probs = model.output(x).log_softmax(2)
    loss = nn.functional.ctc_loss(log_probs, labels.raw_tensor, frames, counts, blank=10, reduction="sum")
    rf.get_run_ctx().mark_as_loss(loss, "ctc", custom_inv_norm_factor=rf.convert_to_tensor(counts.sum()))
"""  # noqa: E501

# The same modules, without a config, checks, the vocabulary or an atomic write.
BARE_TORCH = """
import sys, torch
from runtime.data.batch import Batch
from runtime.text.tokenizer import Tokenizer
from runtime.models.families import transducer
from runtime.specs import *
model = transducer.Transducer({spec}, Tokenizer.from_labels(list("0123456789")))
lengths = {{"data": torch.tensor([16000, 12000]), "classes": torch.tensor([4, 3])}}
batch = Batch(["a", "b"], {{"data": torch.randn(2, 16000), "classes": torch.ones(2, 4).long()}}, lengths)
sum(loss.total.sum() for loss in model.losses(batch).values()).backward()
torch.save(model.state_dict(), sys.argv[1])
"""


def measure(command):
    """Wall seconds, and the CPU seconds of the process and its children."""
    before = os.times()
    environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}")
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def train_merope(corpus, vocabulary, folder):
    config = TrainConfig(
        device="cpu",
        model_def=SMALL,
        vocabulary=vocabulary,
        train=corpus,
        training=specs.Training(
            epochs=EPOCHS,
            batch_seconds=30,
            ordering="laplace:.200",
            optimizer=specs.AdamW(),
            schedule=specs.Constant(rate=1e-3),
        ),
        model=folder / "merope/epoch",
    )
    shutil.rmtree(folder / "merope", ignore_errors=True)
    (folder / "merope.py").write_text(render_config(config))
    return measure([*MEROPE, folder / "merope.py"])[1]


def train_returnn(corpus, vocabulary, folder, python):
    import torch

    from runtime.models.features.log_mel import mel_filters

    dataset = AudioDataset(Corpus(corpus), RATE, load_tokenizer(vocabulary))
    loaded = map(dataset.load, range(len(dataset)))
    sequences = ((tag, {"data": x["data"][:, None], "classes": x["classes"].astype("int32")}) for tag, x in loaded)
    write_hdf(folder / "train.hdf", sequences, {"classes": len(DIGITS)})
    torch.save(mel_filters(256, 40, RATE), folder / "filters.pt")
    shutil.rmtree(folder / "returnn", ignore_errors=True)
    files = {"hdf": "train.hdf", "model": "returnn/epoch", "filters": "filters.pt"}
    text = RETURNN_CONFIG.format(epochs=EPOCHS, **{key: str(folder / name) for key, name in files.items()})
    (folder / "config.py").write_text(text)
    return measure([python, "-m", "returnn", folder / "config.py"])[1]


def compare_training(arguments, vocabulary, folder):
    run_task(PrepareDigitsConfig(source=arguments.fsdd, train_passes=2, dev_passes=1, output_dir=folder))
    whole, single = folder / "train/corpus.jsonl", folder / "single.jsonl"
    write_corpus(single, Corpus(whole)[:4])
    seconds = EPOCHS * (Corpus(whole).durations.sum() - Corpus(single).durations.sum())

    train_merope(single, vocabulary, folder)  # fills the kernel cache
    start_up = train_merope(single, vocabulary, folder)
    ours = seconds / (train_merope(whole, vocabulary, folder) - start_up)
    times = read_learning_rates(folder / "merope/learning_rates")[EPOCHS].error
    waiting = times[":meta:epoch_data_wait_secs"] / times[":meta:epoch_train_time_secs"]
    print(f"waiting for data: {waiting:.1%} of an epoch (target: under 3%)")
    if arguments.returnn_python is None:
        print(f"audio seconds per CPU second: {ours:.0f}. Name --returnn-python for the comparison.")
        return
    start_up, total = (train_returnn(each, vocabulary, folder, arguments.returnn_python) for each in (single, whole))
    peer = seconds / (total - start_up)
    print(f"audio seconds per CPU second: RETURNN {peer:.0f}, Merope {ours:.0f}, ratio {ours / peer:.2f} (target 1.5)")


def compare_initialization(vocabulary, folder):
    config = InitializeConfig(device="cpu", model_def=LARGE, vocabulary=vocabulary, model=folder / "ours")
    (folder / "init.py").write_text(render_config(config))
    commands = [
        [*MEROPE, folder / "init.py"],
        [sys.executable, "-c", BARE_TORCH.format(spec=LARGE), folder / "bare.pt"],
    ]
    ours, bare = map(min, zip(*([measure(command)[0] for command in commands] for _ in range(2)), strict=True))
    size = (folder / "bare.pt").stat().st_size / 4e6
    print(f"InitModel, {size:.0f}M: torch {bare:.1f} s, Merope {ours:.1f} s, ratio {ours / bare:.2f} (at most 1.5)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fsdd", default=os.environ.get("SIS_FSDD_PATH"), help="by default it is downloaded")
    parser.add_argument("--returnn-python", default=os.environ.get("RETURNN_PYTHON"), help="one that has RETURNN")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "vocab.txt").write_text("\n".join(DIGITS) + "\n")
        vocabulary = specs.Vocabulary(file=folder / "vocab.txt", unit="word")
        compare_training(arguments, vocabulary, folder)
        compare_initialization(vocabulary, folder)


if __name__ == "__main__":
    main()
