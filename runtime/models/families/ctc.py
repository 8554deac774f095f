"""The CTC model (Graves et al., 2006)."""

from runtime import specs
from runtime.models.families.end_to_end import EndToEndModel
from runtime.search.decoding import CtcDecoding, Decoding
from runtime.text.tokenizer import Tokenizer


class Ctc(EndToEndModel):
    """The network of `specs.Ctc`. A subclass may add `extra_losses`."""

    def __init__(self, spec: specs.Ctc, tokenizer: Tokenizer) -> None:
        super().__init__(spec, tokenizer, ctc_scale=1.0)

    def decoding(self) -> Decoding:
        return CtcDecoding(self)
