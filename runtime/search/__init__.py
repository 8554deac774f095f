"""Finding the best label sequences under a model and whatever is fused with it.

A model's `decoding()` returns one of the decodings here. The protocols say what each asks of it.

`recognizer` puts a search together from its spec. The torch searches, `time_sync` and `label_sync`, share one `Beam`
and take any scorer. `ctc_prefix`, `transducer_prefix` and `transducer_greedy` are compiled fast paths, with the results
of the torch searches up to the order of exact ties. `lexicon` is the search through a pronunciation lexicon.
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
