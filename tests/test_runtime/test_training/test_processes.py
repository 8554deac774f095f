"""Trainings that are killed or warned, or lose a loader."""

import os
import random
import signal
import subprocess
import sys

import psutil
import pytest

from runtime.errors import MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs._render import render_config
from runtime.tasks import run_task
from tests.support import ROOT
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for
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


def signal_after_start(number, to_trainer):
    """A `dynamic_learning_rate` that signals the training's loaders, and perhaps the training, in the second step."""
    this = psutil.Process()
    others = set(this.children())

    def rate(learning_rate, global_train_step):
        if global_train_step == 1:
            for process in [*(set(this.children()) - others), *[this] * to_trainer]:
                process.send_signal(number)
        return learning_rate

    return rate


def test_the_warning_signal_saves_and_exits(tones, tmp_path, caplog):
    warn = signal_after_start(signal.SIGUSR1, to_trainer=True)
    with pytest.raises(SystemExit) as stop:
        run_task(train_config(tones, tmp_path, num_workers=1, dynamic_learning_rate=warn))
    assert stop.value.code == os.EX_TEMPFAIL and "Stopped before the end" in caplog.text
    assert [file.name for file in tmp_path.glob("*.pt")] == ["epoch.001.at-2.pt"]


def test_a_dead_loader_process_fails_the_run(tones, tmp_path):
    kill = signal_after_start(signal.SIGKILL, to_trainer=False)
    with pytest.raises(MeropeError, match="A loader process has died"):
        trainer_for(train_config(tones, tmp_path, num_epochs=999, num_workers=1, dynamic_learning_rate=kill)).run()
