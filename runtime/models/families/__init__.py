"""The families of models. Derive from one to add a loss, or from `AcousticModel` for a family of your own."""

from runtime.models.families.acoustic import AcousticModel
from runtime.models.families.attention import Attention
from runtime.models.families.ctc import Ctc
from runtime.models.families.transducer import Transducer

__all__ = ["AcousticModel", "Attention", "Ctc", "Transducer"]
