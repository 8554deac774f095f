import os

import pytest

from runtime.cli import main
from sisyphus import gs


@pytest.fixture
def run(tmp_path, monkeypatch, in_process):
    """Runs a job in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr("jobs._launcher.launch", lambda config, **_: main(["run", config]))

    def run(job):
        os.makedirs(os.path.dirname(job.out_config.get_path()))
        job.run()
        return job

    return run
