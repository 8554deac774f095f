"""What `get_model`, `train_step` and `forward_step` in a config need. The names are RETURNN's.

These classes only describe tensors; the arithmetic is done in plain PyTorch, on `raw_tensor`. Importing them does not
import torch.
"""

from runtime.frontend.context import ForwardCallbackIface, TensorDict, get_run_ctx
from runtime.frontend.tensors import Dim, FeatureDim, SpatialDim, Tensor, batch_dim, convert_to_tensor, reduce_sum

__all__ = [
    "Dim",
    "FeatureDim",
    "ForwardCallbackIface",
    "SpatialDim",
    "Tensor",
    "TensorDict",
    "batch_dim",
    "convert_to_tensor",
    "get_run_ctx",
    "reduce_sum",
]


def __getattr__(name: str) -> object:
    raise AttributeError(
        f"runtime.frontend has no {name!r}: of RETURNN's frontend, it has only {', '.join(__all__)}. "
        "Write models as torch.nn.Module, and compute on raw_tensor."
    )
