"""Training and recognition on a real Slurm, with one rank on each of its two nodes."""

import torch

from runtime.config.loading import load_config
from runtime.formats.checkpoint import read_checkpoint
from tests.test_jobs.pipeline import GREEDY, MODEL, report_rows, write_experiment
from tests.test_runtime.test_training.test_trainer import weights_after
from tests.test_sisyphus.harness import Setup, wait_until

SLURM = """
WAIT_PERIOD_BETWEEN_CHECKS = 0.5
JOB_AUTO_CLEANUP = False
SLURM = True
"""

# In its 20th batch, the second rank waits for the warning in the first attempt, and dies in the second.
UNLUCKY = f"""
import os, pathlib, signal, time
from runtime.models.families.ctc import Ctc as Network
from runtime.specs import *

class Unlucky(Network):
    def __init__(self, tokenizer):
        super().__init__({MODEL}, tokenizer)
        self.batches = 0

    def losses(self, batch):
        self.batches += 1
        if self.batches == 20 and os.environ.get("RANK") == "1":
            if not os.path.exists("waiting"):
                warnings, act = [], signal.getsignal(signal.SIGUSR1)
                signal.signal(signal.SIGUSR1, lambda *event: warnings.append(act(*event)))
                pathlib.Path("waiting").touch()
                while not warnings:
                    time.sleep(0.05)
            elif not os.path.exists("died"):
                pathlib.Path("died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().losses(batch)
"""


def test_a_training_on_two_nodes_outlives_the_warning_and_a_dead_rank(slurm, tones, tmp_path):
    setup = Setup(tmp_path / "setup")
    setup.environment |= slurm.environment
    two_nodes = 'run.job.rqmt["multi_node_slots"] = 2; '
    model = 'Ref("unlucky:Unlucky", version=1)'
    write_experiment(setup.path, tones, two_nodes + GREEDY, training="world_size=2", model=model)
    setup.write("unlucky.py", UNLUCKY)
    setup.write("settings.py", setup.read("settings.py") + SLURM)
    job = setup.path / "alias/tones/ctc"
    try:
        manager = setup.start("manager", "-r", "experiment.py")
        wait_until(lambda: (job / "work/waiting").exists() or manager.process.poll() is not None)
        for running in slurm.run("squeue", "-h", "-t", "R", "-o", "%A").split():
            slurm.run("scancel", "--batch", "--signal=USR1", running)
        manager.finish()
    finally:
        setup.stop()
        slurm.cancel_all()
    assert (job / "work/died").exists() and (job / "log.run.1").read_text().count("Resuming from") == 2
    assert report_rows(setup.path)[0]["wer"] < 50

    config = load_config([job / "output/config.py"])
    elsewhere = {"model": tmp_path / "epoch", "learning_rate_file": None, "progress_file": None, "provenance": None}
    one_process = {"model_def": MODEL, "nodes": 1, "training": config.training.replace(world_size=1, accumulation=2)}
    alone = weights_after(config.replace(**one_process, **elsewhere))
    torch.testing.assert_close(read_checkpoint(job / "output/models/epoch.020.pt")["model"], alone, atol=1e-4, rtol=0)
