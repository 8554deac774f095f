"""Neural language models."""

from typing import Any

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.models.base import Loss
from runtime.models.decoders.stateless import build_decoder, label_losses, with_start


class NeuralLm(nn.Module):
    def __init__(self, spec: specs.NeuralLm, num_classes: int) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.decoder = build_decoder(spec.decoder, num_classes)
        self.output = nn.Linear(self.decoder.output_dim, num_classes)
        if spec.tie_embeddings:
            weight = getattr(getattr(self.decoder, "embedding", None), "weight", None)
            if weight is None or weight.shape != self.output.weight.shape:
                raise specs.SpecError(
                    f"For tie_embeddings, {type(self.decoder).__name__} needs the attribute embedding, "
                    "an nn.Embedding(num_classes, output_dim)."
                )
            self.output.weight = weight
            nn.init.normal_(self.output.weight, std=self.decoder.output_dim**-0.5)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        """The exponential of "ce" is the perplexity per label, ends of sentences included."""
        return {"ce": Loss(-self.sentence_log_probs(batch.targets, batch.target_lengths), batch.target_lengths + 1)}

    def sentence_log_probs(self, targets: Tensor, lengths: Tensor) -> Tensor:
        """[B] for `targets` [B, U], each with its end."""
        logits = self.output(self.decoder(with_start(targets, self.num_classes)))
        return -label_losses(logits, targets, lengths).sum(1)

    def initial_state(self, rows: int) -> Any:
        return self.decoder.initial_state(rows)

    def step(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Log probabilities [N, V+1] of what follows `inputs` [N], and the next state."""
        output, state = self.decoder.step(inputs, state)
        return self.output(output).float().log_softmax(1), state
