"""The attention encoder-decoder, trained jointly with CTC."""

import dataclasses

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.models.base import Loss
from runtime.models.decoders.transformer import TransformerDecoder, stacked_memory, unstacked_memory
from runtime.models.export import Export, LabelStep, Tensors
from runtime.models.families.end_to_end import EndToEndModel
from runtime.models.slots import build_attending_decoder
from runtime.search.decoding import AttentionDecoding, Decoding
from runtime.search.labels import label_losses, with_start
from runtime.search.state import State
from runtime.text.tokenizer import Tokenizer


class Attention(EndToEndModel):
    """The network of `specs.Attention`. A subclass may add `extra_losses`."""

    def __init__(self, spec: specs.Attention, tokenizer: Tokenizer) -> None:
        super().__init__(spec, tokenizer, spec.ctc_scale)
        self.label_smoothing = spec.label_smoothing
        self.decoder = build_attending_decoder(spec.decoder, self.num_classes, self.encoder.output_dim)
        self.decoder_output = nn.Linear(self.decoder.output_dim, self.num_classes)
        # An export computes our decoder's keys and values once. Another's memory is made from the frames in each step.
        self._exports_memory = isinstance(self.decoder, TransformerDecoder)

    def attend_to(self, encoded: Tensor, lengths: Tensor) -> State:
        return self.decoder.attend_to(encoded, lengths)

    def logits(self, inputs: Tensor, memory: State) -> Tensor:
        """[N, U, V+1] for what follows each of `inputs` [N, U]."""
        return self.decoder_output(self.decoder(inputs, memory))

    def initial_state(self, rows: int) -> State:
        return self.decoder.initial_state(rows)

    def step(self, inputs: Tensor, state: State, memory: State) -> tuple[Tensor, State]:
        """Log probabilities [N, V+1] of what follows `inputs` [N], and the next state."""
        output, state = self.decoder.step(inputs, state, memory)
        return self.decoder_output(output).float().log_softmax(1), state

    def decoding(self) -> Decoding:
        return AttentionDecoding(self, ctc_log_probs=self.ctc_log_probs if self.has_ctc_outputs else None)

    def export(self) -> Export:
        def step(labels: Tensor, state: State, context: Tensors) -> tuple[Tensors, State]:
            if self._exports_memory:
                memory = unstacked_memory(context["memory"], context["output_lengths"])
            else:
                memory = self.attend_to(context["encoder"], context["output_lengths"])
            log_probs, state = self.step(labels, state, memory)
            return {"output": log_probs}, state

        frames = (
            {"memory": {0: "batch", 3: "frames"}} if self._exports_memory else {"encoder": {0: "batch", 1: "frames"}}
        )
        decoder = LabelStep(self.num_classes - 1, self.initial_state, step, {**frames, "output_lengths": {0: "batch"}})
        return dataclasses.replace(super().export(), parts={"decoder": decoder}, decoding="attention")

    def _exported_outputs(self, encoded: Tensor, lengths: Tensor) -> Tensors:
        memory = {"memory": stacked_memory(self.attend_to(encoded, lengths))} if self._exports_memory else {}
        return super()._exported_outputs(encoded, lengths) | memory

    def _decoder_losses(self, batch: Batch, encoded: Tensor, lengths: Tensor) -> dict[str, Loss]:
        """On dev, "ce" is not smoothed."""
        smoothing = self.label_smoothing if self.training else 0.0
        logits = self.logits(with_start(batch.targets, self.num_classes), self.attend_to(encoded, lengths))
        totals = label_losses(logits, batch.targets, batch.target_lengths, smoothing).sum(1)
        return {"ce": Loss(totals, batch.target_lengths + 1)}
