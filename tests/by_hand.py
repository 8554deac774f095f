"""A config as a RETURNN user writes it, for a task other than speech: in which direction does a frame point?"""

import numpy as np

from runtime.cli import main
from runtime.formats.hdf import write_hdf

DIRECTIONS = ("east", "north", "west", "south")
CONFIG = """#!rnn.py
import torch

import runtime.frontend as rf
from runtime.frontend import Dim, FeatureDim, SpatialDim, batch_dim

backend = "torch"
device = "cpu"
time_dim = SpatialDim("time")
extern_data = {
    "data": {"dim_tags": [batch_dim, time_dim, FeatureDim("xy", 2)]},
    "classes": {"dims": [batch_dim, time_dim], "sparse_dim": Dim(4), "vocab": {"vocab_file": "directions.txt"}},
}
train = {"class": "HDFDataset", "files": ["train.hdf"], "seq_ordering": "laplace:2", "use_cache_manager": True}
dev = {"class": "HDFDataset", "files": ["dev.hdf"], "seq_ordering": "sorted"}
torch_dataloader_opts = {"num_workers": 0}
batch_size = 40
hidden = 8


def get_model(**_):
    return torch.nn.Sequential(torch.nn.Linear(2, hidden), torch.nn.Tanh(), torch.nn.Linear(hidden, 4))


def train_step(*, model, extern_data, **_):
    logits, classes = model(extern_data["data"].raw_tensor), extern_data["classes"].raw_tensor.long()
    losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), classes, reduction="none")
    rf.get_run_ctx().mark_as_loss(losses, "ce", dims=[batch_dim, time_dim], use_normalized_loss=True)
    rf.get_run_ctx().mark_as_loss(logits.argmax(2) != classes, "fer", dims=[batch_dim, time_dim], as_error=True)


def forward_step(*, model, extern_data, **_):
    log_probs = model(extern_data["data"].raw_tensor).log_softmax(2)
    rf.get_run_ctx().mark_as_output(log_probs, "output", dims=[batch_dim, time_dim, Dim(4)])


optimizer = {"class": "adamw", "epsilon": 1e-8}
learning_rate = 0.05
num_epochs = 3
model = "net/epoch"
"""


def directions(size):
    rng = np.random.default_rng(size)
    for number in range(size):
        classes = rng.integers(4, size=rng.integers(2, 9))
        points = np.stack([np.cos(classes * np.pi / 2), np.sin(classes * np.pi / 2)], axis=1)
        yield f"seq-{number:02d}", {"data": rng.normal(points, 0.4).astype(np.float32), "classes": classes}


def write_experiment(folder):
    write_hdf(folder / "train.hdf", directions(40), {"classes": 4})
    write_hdf(folder / "dev.hdf", directions(9), {"classes": 4})
    (folder / "directions.txt").write_text("\n".join(DIRECTIONS) + "\n")
    (folder / "returnn.config").write_text(CONFIG)


def run(*words, more="", **overrides):
    """`merope run` in the present folder, with the lines `more` as a second file. It returns the exit status."""
    with open("more.py", "w") as file:
        file.write(more)
    flat = [word for key, value in overrides.items() for word in (f"++{key}", str(value))]
    return main(["run", "returnn.config", "more.py", *words, *flat])
