"""Data that is read in order, an epoch at a time."""

import gc
import os
import signal
import tempfile

import numpy as np
import pytest
import torch

from runtime.errors import DataError, MeropeError
from runtime.returnn.spool import Item, Spool
from tests.test_runtime.test_returnn.support import MAINLINE, weights

BY_LABEL_COUNT = """
def torch_batching(sequences, *, train, **_):
    sequences = list(sequences)
    return [[each for each in sequences if len(each["labels"]) == count] for count in (3, 1, 2)]
def train_step(*, extern_data, step=train_step, **given):
    [count] = set(extern_data["labels"].dims[1].dyn_size.tolist())
    print(count, end="")
    step(extern_data=extern_data, **given)
train["datasets"]["zip"]["partition_epoch"], batch_size, max_seq_length = 2, None, {"labels": 2}
"""


def test_torch_batching_makes_the_batches_and_a_training_resumes_exactly(run, capsys):
    assert run(MAINLINE + BY_LABEL_COUNT, num_epochs=3, dev=None, num_workers_per_gpu=2, model="whole/epoch") == 0
    assert capsys.readouterr().out[1:] == "121212"
    assert run(MAINLINE + BY_LABEL_COUNT) == run(MAINLINE + BY_LABEL_COUNT, num_epochs=3) == 0
    torch.testing.assert_close(weights("net/epoch.003.pt"), weights("whole/epoch.003.pt"), rtol=0, atol=0)


def read(epoch):
    if epoch == 3:
        raise ValueError("a fault of the dataset")
    if epoch == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    return [Item(f"{epoch}-{n}", {"data": np.arange(n)}, {"raw": "text"}, None) for n in range(1, 3 * (epoch != 4))]


def test_a_spool_serves_any_epoch_names_faults_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spool, other = Spool(read, "the data"), Spool(read, "the data")
    for epoch in (1, 2, 1):
        dataset = spool.epoch(epoch, and_next=True)
        assert (dataset.load(1)[0], dataset.lengths.tolist()) == (f"{epoch}-2", [1, 2])
    for epoch, message in ((3, "a fault of the dataset"), (4, "no sequence")):
        with pytest.raises(DataError, match=message):
            spool.epoch(epoch)
    with pytest.raises(MeropeError, match="has died"):
        other.epoch(5)
    del spool, other
    gc.collect()
    assert list(tmp_path.iterdir()) == [] and dataset.attributes(0) == {"raw": "text"}
