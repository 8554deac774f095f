"""Which implementation of an operation runs.

An operation is a package here whose modules `reference` and `cpu` offer the same functions.
"""

import importlib
from types import ModuleType

import torch

from runtime.errors import suggestion

OPERATIONS = ("softmax", "ctc", "rnnt")
_MODULES = {"reference": "reference", "numba": "cpu"}


def backend_for(operation: str, device: torch.device | str) -> str:
    """What runs `operation` on `device`: "numba", "triton" or "reference"."""
    if operation not in OPERATIONS:
        raise ValueError(f"There is no kernel called {operation!r}. {suggestion(operation, OPERATIONS)}")
    return "numba" if torch.device(device).type == "cpu" else "reference"


def implementation(operation: str, scores: torch.Tensor) -> ModuleType:
    """The module to which `scores` go. The fast paths are float32, so float64 asks for the reference."""
    backend = "reference" if scores.dtype == torch.float64 else backend_for(operation, scores.device)
    return importlib.import_module(f"runtime.kernels.{operation}.{_MODULES[backend]}")
