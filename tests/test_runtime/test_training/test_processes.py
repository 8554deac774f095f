"""Trainings in real processes: killed, warned, and spread over ranks."""

import os
import random
import signal
import subprocess
import sys

import psutil
import pytest
import torch

from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Sgd
from runtime.specs._render import render_config
from tests.support import ROOT
from tests.test_runtime.test_training.test_trainer import assert_same, weights_after
from tests.test_sisyphus.harness import is_alive, wait_until
from tests.tiny import train_config

# First an undisturbed run. Then attempts, forked to spare the imports, that die at their n-th change to a file.
KILLED_WHILE_SAVING = """
import os, signal, sys
from runtime import cli

assert cli.main(["run", sys.argv[1], "++model", os.path.dirname(sys.argv[1]) + "/whole/epoch"]) == 0

def run(survives):
    def hook(event, arguments):
        nonlocal survives
        if event in ("open", "os.rename", "os.remove") and "/killed/" in str(arguments[0]):
            if event != "open" or ".partial-" in str(arguments[0]):
                survives -= 1
                if survives < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)
    os._exit(cli.main(["run", sys.argv[1]]))

for survives in sys.argv[2:]:
    if not (pid := os.fork()):
        run(int(survives))
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(config):
        (tmp_path / "config.py").write_text(render_config(config))
        with open(tmp_path / "log", "a") as log:
            command = [sys.executable, "-m", "runtime", "run", tmp_path / "config.py"]
            processes.append(psutil.Popen(command, cwd=ROOT, stdout=log, stderr=log))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            for each in [*process.children(recursive=True), process]:
                each.kill()


def final_weights(config):
    return read_checkpoint(f"{config.model}.{config.num_epochs:03d}.pt")["model"]


def wait_for_epoch(process, config, epoch):
    wait_until(lambda: os.path.exists(f"{config.model}.{epoch:03d}.opt.pt") or process.poll() is not None)
    assert process.poll() is None


def test_a_run_killed_again_and_again_while_saving_ends_with_the_same_weights(tones, tmp_path):
    config = train_config(tones, tmp_path / "killed", num_epochs=4, checkpoint_seconds=0, batch_size=32000)
    (tmp_path / "config.py").write_text(render_config(config))
    moments = [*map(str, random.Random(0).sample(range(14), 14)), "9999"]
    command = [sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path / "config.py", *moments]
    statuses = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True).split()
    assert statuses.count("-9") >= 10 and set(statuses) == {"-9", "0"}
    assert_same(final_weights(config), final_weights(config.replace(model=tmp_path / "whole/epoch")))
    assert list(read_learning_rates(tmp_path / "killed/learning_rates")) == [1, 2, 3, 4]
    assert not list(tmp_path.glob("killed/.partial*"))


@pytest.mark.parametrize("world_size", [1, 2])
def test_the_warning_signal_saves_and_exits(tones, tmp_path, start, world_size):
    config = train_config(tones, tmp_path, num_epochs=9999, world_size=world_size, num_workers=1)
    process = start(config)
    wait_for_epoch(process, config, 1)
    process.send_signal(signal.SIGUSR1)
    assert process.wait(120) == os.EX_TEMPFAIL
    assert "Stopped before the end" in (tmp_path / "log").read_text()


def test_a_dead_loader_process_fails_the_run(tones, tmp_path, start):
    config = train_config(tones, tmp_path, num_epochs=9999, num_workers=1, dev=None)
    process = start(config)
    wait_for_epoch(process, config, 1)
    [loader] = process.children()
    loader.kill()
    assert process.wait(120) == 2 and "A loader process has died" in (tmp_path / "log").read_text()


def test_two_ranks_of_which_one_dies_equal_one_process_with_the_same_global_batch(tones, tmp_path, start):
    """Three batches an epoch leave the second rank without one in the last update, and dev has one batch only."""
    config = train_config(tones, tmp_path / "two", num_epochs=12, world_size=2, batch_size=999999, max_seqs=9)
    launcher = start(config)
    wait_for_epoch(launcher, config, 1)
    ranks = launcher.children()
    listening = [c.laddr.ip for p in (launcher, *ranks) for c in p.net_connections() if c.status == "LISTEN"]
    ranks[1].kill()
    assert launcher.wait(120) == 128 + signal.SIGKILL and not is_alive(ranks[0].pid)
    assert set(listening) == {"127.0.0.1"}

    assert start(config).wait(240) == 0, (tmp_path / "log").read_text()
    alone = config.replace(model=tmp_path / "one/epoch", world_size=1, accum_grad_multiple_step=2)
    assert_same(final_weights(config), weights_after(alone), 1e-5)
    two, one = (read_learning_rates(tmp_path / name / "learning_rates")[12].error for name in ("two", "one"))
    assert [two[key] for key in two if "loss" in key] == pytest.approx([one[key] for key in one if "loss" in key])


def test_averaging_parameters_after_each_plain_step_equals_averaging_gradients(tones, tmp_path, start):
    """That holds for SGD without clipping when the ranks' batches have the same count, here one label each."""
    single_words = [utterance for utterance in Corpus(tones.train) if " " not in utterance.text]
    write_corpus(tmp_path / "single.jsonl", single_words[:4])
    config = train_config(tones, tmp_path / "two", train=tmp_path / "single.jsonl", max_seqs=1, optimizer=Sgd())
    assert start(config.replace(world_size=2, param_sync_step=1)).wait(240) == 0, (tmp_path / "log").read_text()
    alone = weights_after(config.replace(model=tmp_path / "one/epoch", accum_grad_multiple_step=2))
    torch.testing.assert_close(final_weights(config), alone, atol=1e-5, rtol=1e-4)
