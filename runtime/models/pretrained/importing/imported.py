"""The result of an import, in memory."""

from typing import Any, NamedTuple, Self

from torch import Tensor

from runtime.models.description import describe_model
from runtime.specs import ModelDef
from runtime.text.tokenizer import Tokenizer


class Imported(NamedTuple):
    checkpoint: dict[str, Any]
    model_def: ModelDef
    tokenizer: Tokenizer

    @classmethod
    def of(cls, weights: dict[str, Tensor], model_def: ModelDef, tokenizer: Tokenizer) -> Self:
        checkpoint = {"model": weights, "epoch": 0, "step": 0, **describe_model(model_def, tokenizer)}
        return cls(checkpoint, model_def, tokenizer)
