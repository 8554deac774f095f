"""Neural language models."""

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.models.base import Loss, Model
from runtime.models.export import Export, LabelStep, Tensors
from runtime.models.slots import build_decoder
from runtime.search.decoder_check import check_steps
from runtime.search.label_scorers import NetworkScorer
from runtime.search.labels import label_losses, with_start
from runtime.search.protocols import LabelScorer
from runtime.search.state import State
from runtime.text.tokenizer import Tokenizer


class NeuralLm(Model):
    def __init__(self, spec: specs.NeuralLm, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.num_classes = len(tokenizer) + 1
        self.decoder = build_decoder(spec.decoder, self.num_classes)
        self.output = nn.Linear(self.decoder.output_dim, self.num_classes)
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
        logits = self.output(self.decoder(with_start(targets, self.num_classes)))  # [B, U+1, V+1]
        return -label_losses(logits, targets, lengths).sum(1)

    def label_scorer(self) -> LabelScorer:
        decoder, device = self.decoder, self._device()
        check_steps(decoder, decoder.initial_state, decoder.step, self.num_classes, device, "this LM")
        return NetworkScorer(decoder.initial_state, self._step, self.num_classes - 1, device)

    def export(self) -> Export:
        def step(labels: Tensor, state: State, _context: Tensors) -> tuple[Tensors, State]:
            log_probs, state = self._step(labels, state)
            return {"output": log_probs}, state

        return Export(LabelStep(self.num_classes - 1, self.decoder.initial_state, step))

    def _step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Log probabilities [N, V+1] of what follows `inputs` [N], and the next state."""
        output, state = self.decoder.step(inputs, state)
        return self.output(output).float().log_softmax(1), state
