"""The transducer (Graves, 2012), standard or monotonic."""

from typing import Any

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import lean_rnnt_loss
from runtime.models.base import Loss
from runtime.models.decoders.stateless import build_decoder, with_start
from runtime.models.families.ctc import EndToEndModel


class Transducer(EndToEndModel):
    kernels = ("rnnt", "ctc")

    def __init__(self, spec: specs.Transducer, num_classes: int) -> None:
        super().__init__(spec, num_classes, spec.ctc_scale)
        self.monotonic = spec.monotonic
        self.predictor = build_decoder(spec.predictor, num_classes)
        self.frame_projection = nn.Linear(self.encoder.output_dim, spec.joint_dim)
        self.label_projection = nn.Linear(self.predictor.output_dim, spec.joint_dim, bias=False)
        self.joint_output = nn.Linear(spec.joint_dim, num_classes)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        encoded, lengths, ctc_losses = self.encode_with_ctc_losses(batch)
        totals = -self.sentence_log_probs(encoded, lengths, batch.targets, batch.target_lengths)
        return {"transducer": Loss(totals, batch.target_lengths), **ctc_losses}

    def sentence_log_probs(self, encoded: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        """[B], summed over all alignments."""
        frames, predictions, blank = self.frame_projection(encoded), self.predict(targets), self.num_classes - 1
        return -lean_rnnt_loss(
            frames, predictions, self.joint, targets, lengths, target_lengths, blank, monotonic=self.monotonic
        )

    def joint(self, frames: Tensor, predictions: Tensor) -> Tensor:
        """Logits [..., V+1] from projected frames and predictions [..., joint_dim], which broadcast."""
        return self.joint_output((frames + predictions).relu())

    def predict(self, targets: Tensor) -> Tensor:
        """[B, U+1, joint_dim]: before the first label of `targets` [B, U], and after each."""
        return self.label_projection(self.predictor(with_start(targets, self.num_classes)))

    def predict_step(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        output, state = self.predictor.step(inputs, state)
        return self.label_projection(output), state

    def internal_lm_step(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Log probabilities [N, V+1] of the labels when the encoder's output is zero. Ending costs nothing."""
        predictions, state = self.predict_step(inputs, state)
        logits = self.joint(self.frame_projection.bias, predictions)
        return nn.functional.pad(logits[:, :-1].float().log_softmax(1), (0, 1)), state
