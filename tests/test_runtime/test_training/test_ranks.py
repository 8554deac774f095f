"""Trainings that are spread over ranks."""

import os
import signal
import subprocess
import sys
from unittest import mock

import psutil
import pytest
import torch
from torch.distributed.elastic.multiprocessing.api import SignalException

from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Ref, Sgd
from runtime.specs._render import render_config
from runtime.training.launch import LOOPBACK, launch_ranks
from tests.support import ROOT
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, weights_after
from tests.test_sisyphus.harness import TIMEOUT, is_alive, wait_until
from tests.tiny import changed, train_config

# In the first update of an epoch, the second rank writes down its process id and waits for the warning signal.
HOLD = """
import os, signal, time

def dynamic_learning_rate(learning_rate, epoch):
    if epoch == {epoch} and os.environ["RANK"] == "1":
        warnings, act = [], signal.getsignal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, lambda *event: warnings.append(act(*event)))
        os.symlink(str(os.getpid()), {link!r})
        while not warnings:
            time.sleep(0.02)
    return learning_rate
"""

# Three ranks, forked to spare the imports. They train undisturbed, then stopping after each update, and then they
# look for checkpoints in different places.
THREE_RANKS = """
import os, pathlib, sys
import torch
from runtime.returnn.loading import load_config
from runtime.errors import DataError
from runtime.tasks.train import build_trainer
from runtime.training.ranks import Ranks
from runtime.training.rendezvous import FILE_VARIABLE

config = load_config(sys.argv[1:])
folder = pathlib.Path(sys.argv[1]).parent
torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports much

def run(rank):
    os.environ.update({"WORLD_SIZE": "3", "RANK": str(rank), "LOCAL_RANK": "0", FILE_VARIABLE: f"{folder}/ranks"})
    ranks = Ranks(torch.device("cpu"))
    assert build_trainer(config.replace(model=folder / "whole/epoch", num_workers=0), ranks).run()
    finished = False
    while not finished:
        trainer = build_trainer(config, ranks)
        trainer.stop_requested = rank == 2
        finished = trainer.run()
        ranks.gather("The checkpoint is written.")
    try:
        build_trainer(config.replace(model=folder / "elsewhere") if rank else config, ranks)
    except DataError as error:
        print(error, flush=True)
    ranks.close()

children = []
for rank in range(3):
    if not (pid := os.fork()):
        run(rank)
        os._exit(0)
    children.append(pid)
sys.exit(any([os.waitpid(pid, 0)[1] for pid in children]))
"""


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(config, code=""):
        (tmp_path / "config.py").write_text(render_config(config) + code)
        with open(tmp_path / "log", "a") as log:
            command = [sys.executable, "-m", "runtime", "run", tmp_path / "config.py"]
            processes.append(psutil.Popen(command, cwd=ROOT, stdout=log, stderr=log))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            for each in [*process.children(recursive=True), process]:
                each.kill()


def test_two_ranks_that_are_killed_and_warned_equal_one_process_with_the_same_global_batch(tones, tmp_path, start):
    """Three batches an epoch leave the second rank without one in the last update, and dev has one batch only."""
    config = train_config(tones, tmp_path / "two", num_epochs=4, world_size=2, batch_size=999999, max_seqs=9)

    def start_and_hold(epoch):
        link = tmp_path / f"held-{epoch}"
        launcher = start(config.replace(num_workers=1), HOLD.format(epoch=epoch, link=str(link)))
        wait_until(lambda: link.is_symlink() or launcher.poll() is not None)
        assert launcher.poll() is None, (tmp_path / "log").read_text()
        return launcher, psutil.Process(int(os.readlink(link)))

    launcher, held = start_and_hold(2)
    ranks, loaders = launcher.children(), held.children()
    listening = [c.laddr.ip for p in (launcher, *ranks) for c in p.net_connections() if c.status == "LISTEN"]
    held.kill()
    assert launcher.wait(TIMEOUT) == 128 + signal.SIGKILL
    wait_until(lambda: not any(is_alive(process.pid) for process in ranks + loaders))
    assert set(listening) == {"127.0.0.1"}

    launcher, _ = start_and_hold(4)
    launcher.send_signal(signal.SIGUSR1)
    assert launcher.wait(TIMEOUT) == os.EX_TEMPFAIL and (tmp_path / "two/epoch.004.at-1.pt").exists()

    alone = changed(config, world_size=1, accum_grad_multiple_step=2)
    assert_same(weights_after(alone), weights_after(alone.replace(model=tmp_path / "one/epoch")), 1e-5)
    two, one = (read_learning_rates(tmp_path / name / "learning_rates") for name in ("two", "one"))
    for key in ("train_loss_ctc", "dev_loss_ctc"):
        assert [two[epoch].error[key] for epoch in one] == pytest.approx([one[e].error[key] for e in one], rel=1e-4)


def test_three_ranks_with_running_statistics_and_loaders_resume_exactly(tones, tmp_path):
    model = Ref("tests.test_runtime.test_training.models:Remembering", version=1)
    config = train_config(tones, tmp_path / "parts", model_def=model, world_size=3, num_workers=2)
    config = config.replace(training=config.training.replace(ema_decay=0.5))
    (tmp_path / "config.py").write_text(render_config(config))
    command = [sys.executable, "-c", THREE_RANKS, tmp_path / "config.py"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": LOOPBACK}
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=TIMEOUT)
    assert_same(final_weights(config), final_weights(config.replace(model=tmp_path / "whole/epoch")))
    assert printed.count("The ranks see different checkpoints") == 3


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, os.EX_TEMPFAIL)])
def test_a_signal_to_the_launcher_is_no_failure(tmp_path, monkeypatch, number, status):
    def torchrun(_):
        raise SignalException("as torchrun's handler does", number)

    monkeypatch.setattr("torch.distributed.run.main", torchrun)
    with mock.patch.dict(os.environ), mock.patch("signal.signal"):
        assert launch_ranks(2, 1, tmp_path) == status


def test_averaging_parameters_after_each_plain_step_equals_averaging_gradients(tones, tmp_path, start):
    """That holds for SGD without clipping when the ranks' batches have the same count, here one label each."""
    single_words = [utterance for utterance in Corpus(tones.train) if " " not in utterance.text]
    write_corpus(tmp_path / "single.jsonl", single_words[:4])
    config = train_config(tones, tmp_path / "two", train=tmp_path / "single.jsonl", max_seqs=1, optimizer=Sgd())
    assert start(changed(config, world_size=2, param_sync_step=1)).wait(TIMEOUT) == 0, (tmp_path / "log").read_text()
    alone = weights_after(changed(config, model=tmp_path / "one/epoch", accum_grad_multiple_step=2))
    torch.testing.assert_close(final_weights(config), alone, atol=1e-5, rtol=1e-4)
