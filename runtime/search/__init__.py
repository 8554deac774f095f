"""Finding the best label sequences under a model and whatever is fused with it. docs/search.md gives the overview.

A model's `decoding()` returns one of the decodings here. The protocols say what each asks of it.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runtime.search.decoding import AttentionDecoding, CtcDecoding, TransducerDecoding
    from runtime.search.protocols import (
        AttentionModel,
        CtcModel,
        FusableScorer,
        LabelScorer,
        SentenceScorer,
        TransducerModel,
    )

__all__ = [
    "AttentionDecoding",
    "AttentionModel",
    "CtcDecoding",
    "CtcModel",
    "FusableScorer",
    "LabelScorer",
    "SentenceScorer",
    "TransducerDecoding",
    "TransducerModel",
]


def __getattr__(name: str) -> object:
    """These import torch, which the compiled CTC search of an export does without."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "decoding" if name.endswith("Decoding") else "protocols"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
