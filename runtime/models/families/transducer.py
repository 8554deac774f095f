"""The transducer (Graves, 2012), standard or monotonic."""

import dataclasses

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import lean_rnnt_loss
from runtime.models.base import Loss
from runtime.models.export import Export, LabelStep, RowWise, Tensors
from runtime.models.families.end_to_end import EndToEndModel
from runtime.models.slots import build_decoder
from runtime.search.decoding import Decoding, TransducerDecoding
from runtime.search.labels import with_start
from runtime.search.state import State
from runtime.text.tokenizer import Tokenizer


class Transducer(EndToEndModel):
    kernels = ("rnnt", "ctc")

    def __init__(self, spec: specs.Transducer, tokenizer: Tokenizer) -> None:
        super().__init__(spec, tokenizer, spec.ctc_scale)
        self.monotonic = spec.monotonic
        self.predictor = build_decoder(spec.predictor, self.num_classes)
        self.frame_projection = nn.Linear(self.encoder.output_dim, spec.joint_dim)
        self.label_projection = nn.Linear(self.predictor.output_dim, spec.joint_dim, bias=False)
        self.joint_output = nn.Linear(spec.joint_dim, self.num_classes)

    def project_frames(self, encoded: Tensor) -> Tensor:
        """[..., D] to [..., joint_dim]."""
        return self.frame_projection(encoded)

    def predict(self, inputs: Tensor) -> Tensor:
        """Labels [B, U] to predictions [B, U, joint_dim]."""
        return self.label_projection(self.predictor(inputs))

    def initial_state(self, rows: int) -> State:
        return self.predictor.initial_state(rows)

    def predict_step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Labels [N] to predictions [N, joint_dim], and the next state."""
        output, state = self.predictor.step(inputs, state)
        return self.label_projection(output), state

    def joint(self, frames: Tensor, predictions: Tensor) -> Tensor:
        """Logits [..., V+1] from projected frames and predictions [..., joint_dim], which broadcast."""
        return self.joint_output((frames + predictions).relu())

    def decoding(self) -> Decoding:
        return TransducerDecoding(self, silent_frame=self.frame_projection.bias)

    def export(self) -> Export:
        def predict(labels: Tensor, state: State, _context: Tensors) -> tuple[Tensors, State]:
            predictions, state = self.predict_step(labels, state)
            return {"predictions": predictions}, state

        def join(inputs: Tensors) -> Tensors:
            return {"output": self.joint(inputs["frames"], inputs["predictions"]).log_softmax(1)}

        predictor = LabelStep(self.num_classes - 1, self.initial_state, predict)
        joint = RowWise(dict.fromkeys(["frames", "predictions"], self.joint_output.in_features), join)
        return dataclasses.replace(
            super().export(), parts={"predictor": predictor, "joint": joint}, metadata={"monotonic": self.monotonic}
        )

    def _exported_outputs(self, encoded: Tensor, lengths: Tensor) -> Tensors:
        return super()._exported_outputs(encoded, lengths) | {"frames": self.project_frames(encoded)}

    def _decoder_losses(self, batch: Batch, encoded: Tensor, lengths: Tensor) -> dict[str, Loss]:
        frames = self.project_frames(encoded)  # [B, T, joint_dim]
        predictions = self.predict(with_start(batch.targets, self.num_classes))  # [B, U+1, joint_dim]
        targets, counts, blank = batch.targets, batch.target_lengths, self.num_classes - 1
        totals = lean_rnnt_loss(
            frames, predictions, self.joint, targets, lengths, counts, blank, monotonic=self.monotonic
        )
        return {"transducer": Loss(totals, counts)}
