"""Puts a test setup on a scheduler: the real Slurm, or the small one of `spool/`, whose engine is not in our tree."""

import os
import shutil
from pathlib import Path

SMALL = {"mem": "300M", "time": 0.5}
SPOOL = Path(__file__).parent / "spool"


def use_slurm(setup, cluster, *settings, **arguments):
    setup.environment |= cluster.environment
    setup.settings(f"SLURM = { ({'default_rqmt': SMALL} | arguments)!r}", *settings)


def slurm_jobs(cluster, setup, fields="%j"):
    """All that this setup has submitted, oldest first."""
    lines = cluster.run("squeue", "-h", "-r", "-t", "all", "-S", "i", "-o", f"%Z|{fields}").splitlines()
    return [line.partition("|")[2] for line in lines if line.startswith(f"{setup.path}|")]


def wrap(setup, command, script):
    """Put a shell script in front of a command. In it, `real` is the command and `once` succeeds the first time."""
    real = shutil.which(command, path=f"{SPOOL}:{os.environ['PATH']}")
    helpers = f'real() {{ {real} "$@"; }}\nonce() {{ mkdir {command}.once 2>/dev/null; }}'
    setup.write(f"bin/{command}", f"#!/bin/bash\n{helpers}\n{script}\n").chmod(0o755)
    setup.environment["PATH"] = f"{setup.path / 'bin'}:{SPOOL}:{os.environ['PATH']}"


def use_gateway(setup):
    """An `ssh` that prints a banner, and runs the command here with the environment of a fresh login."""
    banner = 'echo "All connections are logged. Temporary files time out. Try again later." >&2'
    login = f'env -i PATH="{SPOOL}:{os.environ["PATH"]}" SLURM_CONF="$SLURM_CONF" SPOOL="$SPOOL" sh -c "$4"'
    wrap(setup, "ssh", f'echo "$3 ${{4%% *}}" >> ssh.calls; {banner}; cd /; exec {login}')


class OnSlurm:
    submit, query, cancel = "sbatch", "squeue", "scancel"
    impossible, objection = {"partition": "nowhere"}, "Invalid partition name"

    def __init__(self, setup, cluster):
        self._setup, self._cluster = setup, cluster
        self.configure()

    def configure(self, *settings, held=False, **arguments):
        use_slurm(self._setup, self._cluster, *settings, sbatch_args="--hold" if held else "", **arguments)

    def names(self):
        return slurm_jobs(self._cluster, self._setup)

    def ids(self):
        return slurm_jobs(self._cluster, self._setup, "%i")

    def release(self):
        self._cluster.run("scontrol", "release", *self.ids())

    def close(self):
        self._cluster.run("scancel", "--me")


class OnSpool:
    submit, query, cancel = "spool-submit", "spool-list", "spool-cancel"
    impossible, objection = {"time": 500}, "nobody gets 500.0 hours"

    def __init__(self, setup):
        self._setup, self._folder = setup, setup.path / "spool"
        self._folder.mkdir()
        shutil.copy(SPOOL / "spool_engine.py", setup.path)
        setup.environment |= {"SPOOL": str(self._folder), "PATH": f"{SPOOL}:{os.environ['PATH']}"}
        self.configure()

    def configure(self, *settings, held=False, **arguments):
        if held:
            (self._folder / "hold").touch()
        engine = f"engine = lambda: runpy.run_path('spool_engine.py')['SpoolEngine'](**{arguments!r})"
        self._setup.settings("import runpy", engine, *settings)

    def names(self):
        return [file.read_text().split("|")[1] for file in sorted(self._folder.glob("*.job"))]

    def ids(self):
        return [file.stem for file in sorted(self._folder.glob("*.job"))]

    def release(self):
        (self._folder / "hold").unlink(missing_ok=True)

    def close(self):
        for job_id in self.ids():
            (self._folder / f"{job_id}.ended").touch()
