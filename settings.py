"""Settings of this site. None of them is part of a job's id. A variable SIS_<NAME> overrides the setting <NAME>."""

import glob
import os
from typing import Any

DEFAULT_CONFIG = "setups/quickstart.py"
# Where configs and recipes are imported from. RWTH's Sisyphus would not look in setups/ by itself.
IMPORT_PATHS = ["config", "setups", "recipe", "recipe/"]

# Jobs run on this machine. For Slurm write True, or its options: {"partition": "cpu", "gpu_partition": "gpu"}.
SLURM: bool | dict[str, Any] | None = None

# A local copy of the Free Spoken Digit Dataset: its archive or folder. Without one, it is downloaded.
FSDD_PATH: str | None = None
# The folder of Asterisk's English WAV prompts. Without one, Debian's packages are used.
ASTERISK_PROMPTS_PATH: str | None = None
# A folder with the parts of LibriSpeech, unpacked or as archives. Without one, they are downloaded.
LIBRISPEECH_PATH: str | None = None
# The folder of your copy of TIMIT, which cannot be downloaded.
TIMIT_PATH: str | None = None

# The interpreter that runs models. Without one, the manager's.
RUNTIME_PYTHON: str | None = None
# Where compiled kernels are kept. Without one, in ~/.cache/merope.
KERNEL_CACHE_DIR: str | None = None

# GPUs for each job that runs a model. On a cluster whose login node has none, write GPUS = 1.
_has_gpu = bool(glob.glob("/dev/nvidia[0-9]*")) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
GPUS = int(os.environ.get("SIS_GPUS", _has_gpu))

# What jobs ask for, by class, in place of their own defaults: cpu, gpu, mem (GiB) and time (hours).
RESOURCES: dict[str, dict[str, Any]] = {
    "Train": {"gpu": GPUS},
    "TuneTraining": {"gpu": GPUS},
    "Recog": {"gpu": GPUS},
    "Rescore": {"gpu": GPUS},
    "Perplexity": {"gpu": GPUS},
    "ComputePrior": {"gpu": GPUS},
    "ForcedAlignment": {"gpu": GPUS},
    "Evaluate": {"gpu": GPUS},
    "Forward": {"gpu": GPUS},
    "Classify": {"gpu": GPUS},
    "Analyze": {"gpu": GPUS},
}

# Workers start with a clean environment. These are kept as well, so that downloads work behind a proxy.
globals()["DEFAULT_ENVIRONMENT_KEEP"] |= {
    name for name in os.environ if name.lower().endswith("_proxy") or name.startswith(("HF_", "SSL_CERT_", "REQUESTS_"))
}

# These switch on the cache of large inputs on each node's own disk: see Merope's docs/formats.md.
globals()["DEFAULT_ENVIRONMENT_KEEP"] |= {f"MEROPE_FILE_CACHE_{name}" for name in ("DIR", "GB", "COMMAND")}


def file_caching(path: str) -> str:
    from runtime.file_cache import cf

    return cf(path)
