"""The CTC model."""

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import ctc_loss
from runtime.models.acoustic import AcousticModel
from runtime.models.base import Loss


class Ctc(AcousticModel):
    kernels = ("ctc",)
    """The operations whose backend the trainer logs."""

    def __init__(self, spec: specs.Ctc, num_classes: int) -> None:
        super().__init__(spec)
        self.ctc_output = nn.Linear(self.encoder.output_dim, num_classes)

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """[B, T, num_classes], with the blank last."""
        return self.ctc_output(encoded).float().log_softmax(dim=-1)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        logits = self.ctc_output(encoded)
        totals = ctc_loss(logits, batch.targets, lengths, batch.target_lengths, blank=logits.shape[-1] - 1)
        return {"ctc": Loss(totals, batch.target_lengths)}
