"""The attention encoder-decoder, trained jointly with CTC."""

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.models.base import Loss
from runtime.models.decoders.stateless import label_losses, with_start
from runtime.models.decoders.transformer import Cache, Memory, TransformerDecoder
from runtime.models.families.ctc import EndToEndModel


class Attention(EndToEndModel):
    def __init__(self, spec: specs.Attention, num_classes: int) -> None:
        super().__init__(spec, num_classes, spec.ctc_scale)
        self.label_smoothing = spec.label_smoothing
        self.decoder = TransformerDecoder(spec.decoder, num_classes, self.encoder.output_dim)
        self.decoder_output = nn.Linear(self.decoder.output_dim, num_classes)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        """On dev, "ce" is not smoothed."""
        encoded, lengths, ctc_losses = self.encode_with_ctc_losses(batch)
        smoothing = self.label_smoothing if self.training else 0.0
        logits = self.logits(encoded, lengths, batch.targets)
        totals = label_losses(logits, batch.targets, batch.target_lengths, smoothing).sum(1)
        return {"ce": Loss(totals, batch.target_lengths + 1), **ctc_losses}

    def logits(self, encoded: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """[N, U+1, V+1] for each label of `targets` [N, U] and for the end. N is a multiple of the utterances."""
        memory = self.decoder.remember(encoded, lengths)
        return self.decoder_output(self.decoder(with_start(targets, self.num_classes), memory))

    def step(self, inputs: Tensor, state: Cache, memory: list[Memory] | None = None) -> tuple[Tensor, Cache]:
        """Log probabilities [N, V+1] of the next label. Without `memory`, those of the internal LM."""
        output, state = self.decoder.step(inputs, state, memory)
        return self.decoder_output(output).float().log_softmax(1), state
