"""Runs a setup's jobs one after another in this process. Under the manager, each would import torch anew."""

import contextlib
from unittest import mock

from jobs import _launcher, upstream_jobs
from runtime import cli
from sisyphus import tk


def jobs_of_setup():
    """All that the registered outputs depend on."""
    return with_inputs(path.creator for target in tk.sis_graph.targets for path in target.required)


def with_inputs(jobs):
    """`jobs` and all that they depend on, each job after its inputs."""
    ordered = {}

    def visit(job):
        if job not in ordered:
            for creator in upstream_jobs(job):
                visit(creator)
            ordered[job] = None

    for job in jobs:
        visit(job)
    return list(ordered)


def run_jobs(jobs):
    for job in jobs:
        job._sis_setup_directory()
        with contextlib.chdir(job._sis_path("work", abspath=True)), mock.patch.object(_launcher, "launch", _run_config):
            job.run()


def _run_config(config_file, **_):
    assert cli.main(["run", config_file]) == 0
