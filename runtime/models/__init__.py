"""PyTorch models, built from specs. Shapes are given with B for the batch, T for time, U for labels and D for width.

`Model` and the protocols say what a part of your own must have. `runtime.models.families` has models to derive from.
"""

from runtime.data.batch import Batch
from runtime.models.base import Loss, Model
from runtime.models.building import load_trained_model
from runtime.models.protocols import AttendingDecoder, Decoder, Encoder, Features, LayeredEncoder
from runtime.models.slots import build_decoder, build_encoder, build_features

__all__ = [
    "AttendingDecoder",
    "Batch",
    "Decoder",
    "Encoder",
    "Features",
    "LayeredEncoder",
    "Loss",
    "Model",
    "build_decoder",
    "build_encoder",
    "build_features",
    "load_trained_model",
]
