"""Sequence losses and layers. Each has a slow reference in torch, a numba path for CPUs and a Triton path for GPUs.

Logits are unnormalised, and losses are per sequence, shape [B]. An impossible alignment has an infinite loss and a zero
gradient. This package needs nothing but torch, NumPy and numba, and Triton on a GPU.
"""

from runtime.kernels.backends import backend_for
from runtime.kernels.ctc import ctc_loss
from runtime.kernels.lstm import MaskedLstm
from runtime.kernels.rnnt import rnnt_loss
from runtime.kernels.rnnt.lean import lean_rnnt_loss

__all__ = [
    "MaskedLstm",
    "backend_for",
    "ctc_loss",
    "lean_rnnt_loss",
    "rnnt_loss",
]
