"""What becomes of a job that asks for a GPU which torch cannot use.

settings.py asks for one wherever it finds one, so on the user's own machine the job runs on the CPU, with a warning.
On a cluster it fails: having queued for a GPU, it must not crawl along without.
"""

import contextlib
import functools
import glob
import logging
import os
import subprocess

from jobs import _launcher
from sisyphus import gs

log = logging.getLogger(__name__)

_DEVICE_FILES = "/dev/nvidia[0-9]*"
_PROBE = "from runtime.devices import gpu_problem; print(gpu_problem())"
_PROBE_SECONDS = 120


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
    has_gpu = bool(glob.glob(_DEVICE_FILES)) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    return has_gpu and type(gs.engine()).__name__ == "LocalEngine"
