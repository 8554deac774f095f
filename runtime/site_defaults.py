"""What `settings.py` takes its values from. Every `sis` command imports this, RWTH's too, so it stays light."""

import glob
import os

__all__ = ["file_caching", "local_gpus", "passed_variables"]

_PASSED_PREFIXES = ("HF_", "SSL_CERT_", "REQUESTS_")
_FILE_CACHE_VARIABLES = {"MEROPE_FILE_CACHE_DIR", "MEROPE_FILE_CACHE_GB", "MEROPE_FILE_CACHE_COMMAND"}


def local_gpus() -> int:
    """1 if this machine has a GPU that is not hidden, else 0."""
    return int(bool(glob.glob("/dev/nvidia[0-9]*")) and os.environ.get("CUDA_VISIBLE_DEVICES") != "")


def passed_variables() -> set[str]:
    """The environment variables that workers need: for proxies, certificates, Hugging Face and the file cache."""
    downloads = {name for name in os.environ if name.lower().endswith("_proxy") or name.startswith(_PASSED_PREFIXES)}
    return downloads | _FILE_CACHE_VARIABLES


def file_caching(path: str) -> str:
    """The name of a copy of `path` on this node's own disk, if the file cache is switched on."""
    from runtime.file_cache import cf

    return cf(path)
