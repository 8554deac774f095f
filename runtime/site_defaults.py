"""What `settings.py` takes its values from. Every `sis` command imports this, RWTH's too, so it stays light."""

import glob
import os
import re

__all__ = ["file_caching", "local_gpus", "passed_variables"]

#: They describe one login, or a run around the manager, or would change what a task computes or prints.
_LEFT_BEHIND = re.compile(
    r"(SLURM|SBATCH|SRUN|SIS|SISYPHUS|SSH|DBUS|XDG_SESSION|LC|TORCHELASTIC|MASTER)_.*|.*_NUM_THREADS"
    r"|(LOCAL_|GROUP_)?(RANK|WORLD_SIZE)|PYTHON(INSPECT|OPTIMIZE)|(BASH|SHELL)OPTS"
    r"|DISPLAY|HOSTNAME|KRB5CCNAME|OLDPWD|SHLVL|TERM|TMUX.*|XDG_RUNTIME_DIR|_"
)
_FILE_CACHE_VARIABLES = {"MEROPE_FILE_CACHE_DIR", "MEROPE_FILE_CACHE_GB", "MEROPE_FILE_CACHE_COMMAND"}


def local_gpus() -> int:
    """1 if this machine has a GPU that is not hidden, else 0."""
    return int(bool(glob.glob("/dev/nvidia[0-9]*")) and os.environ.get("CUDA_VISIBLE_DEVICES") != "")


def passed_variables() -> set[str]:
    """The environment variables that tasks keep: nearly all, since a site's modules can set any name."""
    return {name for name in os.environ if not _LEFT_BEHIND.fullmatch(name)} | _FILE_CACHE_VARIABLES


def file_caching(path: str) -> str:
    """The name of a copy of `path` on this node's own disk, if the file cache is switched on."""
    from runtime.file_cache import cf

    return cf(path)
