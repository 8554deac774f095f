"""An epoch of one unchanged config under RETURNN or MiniReturnn, and under Merope, in CPU seconds on one thread.

    python benchmarks/returnn_epoch.py --i6-models CHECKOUT [--returnn CHECKOUT] [--mini-returnn CHECKOUT]

The network is that of returnn_conformer.py, and the data an OggZip of noise. The step notes the CPU time of its process
and that one's children as each epoch begins, so loaders, dev scores and checkpoints count, and start-up does not.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import soundfile

from runtime.returnn import ROOT

RATE = 8000
ROUNDS = 3  # The sides alternate, and the fastest run of each counts.
CONFIG = """#!rnn.py
import functools, sys
import psutil, torch
sys.path += {paths!r}
from returnn_conformer import Model

def _data(name):
    targets = {{"vocab_file": {folder!r} + "/vocab.py", "unknown_label": None}}
    archive = {{"class": "OggZipDataset", "path": f"{folder}/{{name}}.zip", "audio": {{"features": "raw"}}}}
    return {{**archive, "targets": targets, "seq_ordering": "laplace:2"}}

train, dev = _data("train"), _data("dev")
backend, task, device, model, learning_rate_file = "torch", "train", "cpu", "./epoch", "./learning_rates"
num_epochs, batch_size, optimizer, learning_rate = 5, 160000, {{"class": "adamw", "weight_decay": 0.01}}, 1e-3
get_model = functools.partial(Model, dim=96, layers=2, classes=11)
_begun = set()

def _loss(model, epoch, audio, lengths, labels, counts):
    if epoch not in _begun:
        _begun.add(epoch)
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        with open("times", "a") as file:
            print(sum(sum(each.cpu_times()[:4]) for each in processes), file=file)
    log_probs, frames = model(audio, lengths)
    return torch.nn.functional.ctc_loss(log_probs.transpose(0, 1), labels, frames, counts, reduction="sum")
"""
STEPS = {
    "returnn": """
import returnn.frontend as rf
extern_data = {"data": {"dim": 1}, "classes": {"dim": 11, "sparse": True}}
def train_step(*, model, extern_data, **_):
    streams = [extern_data["data"], extern_data["classes"]]
    tensors = [x for each in streams for x in (each.raw_tensor, each.dims[1].dyn_size_ext.raw_tensor)]
    rf.get_run_ctx().mark_as_loss(_loss(model, rf.get_run_ctx().epoch, *tensors), "ctc")
""",
    "mini_returnn": """
def train_step(*, model, data, run_ctx, **_):
    tensors = [data[key] for key in ("data", "data:size1", "classes", "classes:size1")]
    run_ctx.mark_as_loss(_loss(model, run_ctx.epoch, *tensors), "ctc")
""",
}


def write_archive(folder, name, size):
    rng, entries = np.random.default_rng(size), []
    with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
        for number in range(size):
            audio = rng.normal(scale=0.1, size=rng.integers(2 * RATE, 6 * RATE))
            soundfile.write(encoded := io.BytesIO(), audio, RATE, format="OGG")
            archive.writestr(f"{name}/{number}.ogg", encoded.getvalue())
            text = " ".join(map(str, rng.integers(1, 11, size=8)))
            entries.append({"file": f"{number}.ogg", "text": text, "duration": len(audio) / RATE})
        archive.writestr(f"{name}.txt", repr(entries))


def epoch_seconds(root, config, installed):
    """The median of the epochs after the first."""
    path = os.pathsep.join([str(installed), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYTHONPATH": path}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, f"{root}/rnn.py", config]
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{command} failed:\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}")
        return np.median(np.diff(np.loadtxt(f"{folder}/times")[1:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--i6-models", "--returnn", "--mini-returnn"):
        parser.add_argument(option, type=os.path.abspath, required=option == "--i6-models")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "vocab.py").write_text(repr({str(index): index for index in range(11)}))
        write_archive(folder, "train", 96)
        write_archive(folder, "dev", 8)
        common = CONFIG.format(folder=scratch, paths=[arguments.i6_models, str(Path(__file__).resolve().parent)])
        for name, step in STEPS.items():
            if checkout := getattr(arguments, name):
                (config := folder / "returnn.config").write_text(common + step)
                rounds = [[epoch_seconds(root, config, checkout) for root in (checkout, ROOT)] for _ in range(ROUNDS)]
                theirs, ours = np.min(rounds, axis=0)
                print(f"{name}: {theirs:.2f} s, Merope {ours:.2f} s, ratio {theirs / ours:.2f} (at least 1)")


if __name__ == "__main__":
    main()
