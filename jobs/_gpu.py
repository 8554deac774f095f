"""Whether there are GPUs to ask for, and what becomes of a job that asks for one which torch cannot use.

settings.py asks for one wherever it finds one, so on the user's own machine the job runs on the CPU, with a warning.
On a cluster it fails: having queued for a GPU, it must not crawl along without.
"""

import contextlib
import functools
import glob
import importlib.metadata
import logging
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from jobs import _launcher
from sisyphus import gs

log = logging.getLogger(__name__)

_DEVICE_FILES = "/dev/nvidia[0-9]*"
_PROBE = "from runtime.devices import gpu_problem; print(gpu_problem())"
_PROBE_SECONDS = 120


@functools.cache
def exists_where_jobs_run() -> bool:
    """A login node says nothing about its cluster. Nor is there a point in queueing for a GPU that torch cannot use."""
    if _cluster() is None:
        return _machine_has_gpu()
    return _cluster_has_gpus() and not _torch_is_for_cpus()


@functools.cache
def warn_if_passed_over() -> None:
    """Say once that models run on the CPUs of a cluster that has GPUs, unless the user has written so."""
    settings = Path(gs.BASE_DIR, "settings.py")
    is_meant = settings.is_file() and re.search(rb"(?m)^GPUS\b[^=]*= *0\b", settings.read_bytes())
    if is_meant or "SIS_GPUS" in os.environ or not _cluster_has_gpus():
        return
    if getattr(gs, "GPUS", 0) is None:
        cause = "torch is installed in its build for CPUs. Install one with CUDA to use the GPUs"
    else:  # the settings.py of 0.1.0
        cause = "settings.py counts the GPUs of this machine. Write GPUS = 1 there to use the cluster's"
    log.warning(f"Warning: models run on the cluster's CPUs, because {cause}. GPUS = 0 ends this warning.")


def device_without() -> str:
    """For a job that asks for none. It leaves a shared node's GPUs alone, unless it was handed one all the same."""
    return "auto" if os.environ.get("CUDA_VISIBLE_DEVICES") else "cpu"


def device() -> str:
    """For the config of a job that asks for a GPU."""
    return "auto" if _is_own_gpu() else "gpu"


@functools.cache
def warn_if_unusable() -> None:
    """Say once, in the manager's terminal, what would otherwise stand only in the jobs' logs."""
    if not _is_own_gpu():
        return
    with contextlib.suppress(OSError, subprocess.SubprocessError):  # the job meets the same fault, and reports it
        command = [_launcher.interpreter(), "-c", _PROBE]  # the manager itself never imports torch
        answer = subprocess.run(
            command,
            env=_launcher.environment(threads=1),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
        if problem := answer.stdout.strip():
            log.warning(
                f"Warning: jobs run on the CPU, because {problem}\nTo stay on the CPU, set GPUS = 0 in settings.py."
            )


def _is_own_gpu() -> bool:
    """Whether this machine has a GPU, and jobs get it without a scheduler."""
    return _machine_has_gpu() and type(gs.engine()).__name__ == "LocalEngine"


def _machine_has_gpu() -> bool:
    return bool(glob.glob(_DEVICE_FILES)) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


@functools.cache
def _cluster_has_gpus() -> bool:
    """An engine that cannot be asked, as those of RWTH's Sisyphus, is taken to have some."""
    cluster = _cluster()
    return cluster is not None and (not hasattr(cluster, "has_gpus") or cluster.has_gpus())


def _torch_is_for_cpus() -> bool:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return not getattr(gs, "RUNTIME_PYTHON", None) and importlib.metadata.version("torch").endswith("+cpu")
    return False


def _cluster() -> Any:
    """The engine that gets all but mini tasks; None if that is this machine."""
    engine: Any = gs.engine()
    if hasattr(engine, "default_engine"):
        engine = engine.engines[engine.default_engine]
    return None if type(engine).__name__ == "LocalEngine" else engine
