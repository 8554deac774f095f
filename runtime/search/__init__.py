"""Finding the best label sequences under a model and whatever is fused with it. docs/search.md gives the overview.

A model's `decoding()` returns one of the decodings here. The protocols say what each asks of it.
"""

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
