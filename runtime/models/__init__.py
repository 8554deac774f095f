"""PyTorch models, built from specs. Tensor names end in their shape where it helps: B batch, T time, D width."""

from runtime.data.batch import Batch
from runtime.models.base import Loss

__all__ = ["Batch", "Loss"]
