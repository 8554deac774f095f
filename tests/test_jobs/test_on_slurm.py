"""Training and recognition on a real Slurm, with one rank on each of its two nodes."""

import torch

from runtime.config.loading import load_config
from runtime.formats.checkpoint import read_checkpoint
from tests.test_jobs.pipeline import GREEDY, report_rows, write_experiment
from tests.test_runtime.test_training.test_trainer import weights_after
from tests.test_sisyphus.harness import Setup, wait_until

SLURM = """
WAIT_PERIOD_BETWEEN_CHECKS = 0.5
JOB_AUTO_CLEANUP = False
SLURM = True
"""


def test_a_training_on_two_nodes_outlives_the_warning_and_equals_one_process(slurm, tones, tmp_path):
    setup = Setup(tmp_path / "setup")
    setup.environment |= slurm.environment
    two_nodes = 'run.job.rqmt["multi_node_slots"] = 2; '
    write_experiment(setup.path, tones, two_nodes + GREEDY, training="world_size=2")
    setup.write("settings.py", setup.read("settings.py") + SLURM)
    job = setup.path / "alias/tones/ctc"
    try:
        manager = setup.start("manager", "-r", "experiment.py")
        wait_until(lambda: (job / "output/models/epoch.001.pt").exists(), lambda: manager.text)
        [running] = slurm.run("squeue", "-h", "-t", "R", "-o", "%A").split()
        slurm.run("scancel", "--batch", "--signal=USR1", running)
        manager.finish()
    finally:
        setup.stop()
        slurm.cancel_all()
    assert "Resuming from" in (job / "log.run.1").read_text()
    assert report_rows(setup.path)[0]["wer"] < 50

    config = load_config([job / "output/config.py"])
    elsewhere = {"model": tmp_path / "epoch", "learning_rate_file": None, "progress_file": None, "provenance": None}
    alone = weights_after(config.replace(world_size=1, nodes=1, accum_grad_multiple_step=2, **elsewhere))
    torch.testing.assert_close(read_checkpoint(job / "output/models/epoch.020.pt")["model"], alone, atol=1e-4, rtol=0)
