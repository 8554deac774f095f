"""Which implementation of an operation runs.

An operation is a package here whose modules `reference`, `cpu` and `gpu` offer the same functions. They are imported on
first use, so a CPU needs no Triton.
"""

import functools
import importlib
import importlib.util
import os
import warnings
from types import ModuleType

import torch

from runtime.errors import MeropeError, suggestion

PACKAGES = {
    "softmax": "softmax",
    "ctc": "ctc",
    "rnnt": "rnnt",
    "full_sum": "full_sum",
    "viterbi": "viterbi",
    "edit_distance": "distance",
}
_MODULES = {"reference": "reference", "numba": "cpu", "rapidfuzz": "cpu", "triton": "gpu"}


def backend_for(operation: str, device: torch.device | str) -> str:
    """What runs `operation` on `device`: "numba", "triton" or "reference", or "rapidfuzz" for a CPU's edit distance.

    The operations are "softmax" (the first step of every loss), "ctc", "rnnt", "full_sum", "viterbi" and
    "edit_distance".

    The first call for a GPU checks the kernel there. MEROPE_KERNELS=reference or =triton overrides the choice.
    """
    if operation not in PACKAGES:
        raise ValueError(f"There is no kernel called {operation!r}. {suggestion(operation, PACKAGES)}")
    if forced := os.environ.get("MEROPE_KERNELS"):
        if forced not in ("reference", "triton"):
            raise MeropeError(f"MEROPE_KERNELS is {forced!r}. Set it to 'reference' or 'triton', or unset it.")
        return forced
    device = torch.device(device)
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        return "triton" if _triton_works(operation, torch.device("cuda", index)) else "reference"
    if device.type != "cpu":
        return "reference"
    if operation == "edit_distance":
        return "rapidfuzz" if importlib.util.find_spec("rapidfuzz") else "reference"
    return "numba"


def implementation(operation: str, data: torch.Tensor) -> ModuleType:
    """The module to which `data` goes. The fast paths are float32, so float64 asks for the reference."""
    return _module(operation, "reference" if data.dtype == torch.float64 else backend_for(operation, data.device))


@functools.cache
def _triton_works(operation: str, device: torch.device) -> bool:
    """Whether the Triton kernel runs on `device` and agrees with the reference. Warns, once, if it does not."""
    from runtime.kernels.self_check import compare  # it imports the operations, which import this module

    try:
        compare(operation, _module(operation, "triton"), _module(operation, "reference"), device)
    except Exception as error:  # a missing package or C compiler, an unsupported card, a wrong result
        warnings.warn(
            f"The Triton kernel for {operation} failed its self-check on {device}, so the much slower reference runs "
            f"instead. {type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True


def _module(operation: str, backend: str) -> ModuleType:
    return importlib.import_module(f"runtime.kernels.{PACKAGES[operation]}.{_MODULES[backend]}")
