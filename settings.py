"""Settings of this site. None of them is part of a job's id. A variable SIS_<NAME> overrides the setting <NAME>."""

from typing import Any

from runtime import site_defaults

DEFAULT_CONFIG = "setups/quickstart.py"
# Where configs and recipes are imported from. RWTH's Sisyphus would not look in setups/ by itself.
IMPORT_PATHS = ["config", "setups", "recipe", "recipe/"]

# Jobs run on this machine. For Slurm write True, or its options: {"partition": "cpu", "gpu_partition": "gpu"}.
SLURM: bool | dict[str, Any] | None = None

# A local copy of the Free Spoken Digit Dataset: its archive or folder. Without one, it is downloaded.
FSDD_PATH: str | None = None
# A local copy of AN4: its archive or folder. Without one, it is downloaded.
AN4_PATH: str | None = None
# A local copy of CMUdict. Without one, it is downloaded.
CMUDICT_PATH: str | None = None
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

# GPUs for each job that runs a model. None means 1 if there are any where jobs run: on the cluster, or on this machine.
GPUS: int | None = None

# What jobs ask for, by class, in place of their own defaults and of GPUS: cpu, gpu, mem (GiB) and time (hours).
# For example, {"Train": {"mem": 16, "time": 48}, "Recog": {"gpu": 0}} also keeps searches on the CPU.
RESOURCES: dict[str, dict[str, Any]] = {}

# Tasks get the environment in which the manager was started: its modules, PATH, proxies and so on.
globals()["DEFAULT_ENVIRONMENT_KEEP"] |= site_defaults.passed_variables()
globals()["DEFAULT_ENVIRONMENT_SET"].pop("PATH", None)

# The cache of large inputs on each node's own disk: see Merope's docs/formats.md.
file_caching = site_defaults.file_caching
