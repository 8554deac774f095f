"""The CTC model, and the CTC output layers that the other families have beside their own."""

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import ctc_loss
from runtime.models.base import Loss
from runtime.models.families.acoustic import AcousticModel
from runtime.specs.models import EndToEndModel as EndToEndModelSpec


class EndToEndModel(AcousticModel):
    kernels: tuple[str, ...] = ("ctc",)
    """The operations whose backend the trainer logs."""

    def __init__(self, spec: EndToEndModelSpec, num_classes: int, ctc_scale: float) -> None:
        super().__init__(spec, tapped_layers=sorted(spec.intermediate_ctc))
        self.num_classes, self.ctc_scale = num_classes, ctc_scale
        self.intermediate_scales = dict(sorted(spec.intermediate_ctc.items()))
        dim = self.encoder.output_dim
        self.ctc_output = nn.Linear(dim, num_classes) if ctc_scale else None
        self.intermediate_outputs = nn.ModuleList(nn.Linear(dim, num_classes) for _ in self.intermediate_scales)

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """[B, T, num_classes], with the blank last."""
        if self.ctc_output is None:
            raise specs.SpecError(f"This {type(self).__name__} has no CTC outputs. Train it with a ctc_scale above 0.")
        return self.ctc_output(encoded).float().log_softmax(dim=-1)

    def encode_with_ctc_losses(self, batch: Batch) -> tuple[Tensor, Tensor, dict[str, Loss]]:
        """What `encode` gives, and the losses "ctc" and "ctc_<layer>"."""
        features, lengths = self.augmented_features(batch.audio, batch.audio_lengths)
        if self.intermediate_scales:
            (*tapped, encoded), lengths = self.encoder.tapped_outputs(features, lengths)
        else:
            tapped, (encoded, lengths) = [], self.encoder(features, lengths)

        def loss(logits: Tensor, scale: float) -> Loss:
            totals = ctc_loss(logits, batch.targets, lengths, batch.target_lengths, blank=self.num_classes - 1)
            return Loss(totals, batch.target_lengths, scale)

        losses = {"ctc": loss(self.ctc_output(encoded), self.ctc_scale)} if self.ctc_output else {}
        for (layer, scale), output, frames in zip(
            self.intermediate_scales.items(), self.intermediate_outputs, tapped, strict=True
        ):
            losses[f"ctc_{layer}"] = loss(output(frames), scale)
        return encoded, lengths, losses


class Ctc(EndToEndModel):
    def __init__(self, spec: specs.Ctc, num_classes: int) -> None:
        super().__init__(spec, num_classes, ctc_scale=1.0)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        return self.encode_with_ctc_losses(batch)[2]
