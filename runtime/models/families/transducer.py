"""The transducer (Graves, 2012), standard or monotonic."""

import dataclasses
from typing import cast

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import lean_rnnt_loss, pruned_rnnt_loss
from runtime.models.base import Loss
from runtime.models.decoders.stateless import StatelessDecoder
from runtime.models.export import Export, LabelStep, RowWise, Tensors
from runtime.models.families.end_to_end import EndToEndModel
from runtime.models.slots import build_decoder
from runtime.search.decoding import Decoding, TransducerDecoding
from runtime.search.labels import with_start
from runtime.search.state import State
from runtime.search.stateless_transducer import StatelessTransducer
from runtime.text.tokenizer import Tokenizer

_FIRST_PRUNED_SCALE = 0.1


class SimpleJoint(nn.Module):
    """The two output layers whose sum chooses the band of the pruned loss. No search uses them."""

    def __init__(self, encoder_dim: int, joint_dim: int, num_classes: int) -> None:
        super().__init__()
        self.frame_output = nn.Linear(encoder_dim, num_classes)
        self.label_output = nn.Linear(joint_dim, num_classes)


class Transducer(EndToEndModel):
    """The network of `specs.Transducer`. A subclass may add `extra_losses`."""

    kernels = ("rnnt", "ctc")

    def __init__(self, spec: specs.Transducer, tokenizer: Tokenizer) -> None:
        super().__init__(spec, tokenizer, spec.ctc_scale)
        self.monotonic = spec.monotonic
        self.predictor = build_decoder(spec.predictor, self.num_classes)
        self.frame_projection = nn.Linear(self.encoder.output_dim, spec.joint_dim)
        self.label_projection = nn.Linear(self.predictor.output_dim, spec.joint_dim, bias=False)
        self.joint_output = nn.Linear(spec.joint_dim, self.num_classes)
        self.prune, self.simple_scale, self.prune_warmup_steps = spec.prune, spec.simple_scale, spec.prune_warmup_steps
        if spec.prune:
            self.simple_joint = SimpleJoint(self.encoder.output_dim, spec.joint_dim, self.num_classes)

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
        return self.joint_output((frames + predictions).relu_())

    def decoding(self) -> Decoding:
        decoding = TransducerDecoding(self, silent_frame=self.frame_projection.bias)
        decoding.stateless_transducer = self._stateless_layers()
        return decoding

    def export(self) -> Export:
        def predict(labels: Tensor, state: State, _context: Tensors) -> tuple[Tensors, State]:
            predictions, state = self.predict_step(labels, state)
            return {"predictions": predictions}, state

        def join(inputs: Tensors) -> Tensors:
            return {"output": self.joint(inputs["frames"], inputs["predictions"]).log_softmax(1)}

        predictor = LabelStep(self.num_classes - 1, self.initial_state, predict)
        joint = RowWise(dict.fromkeys(["frames", "predictions"], self.joint_output.in_features), join)
        return dataclasses.replace(
            super().export(),
            parts={"predictor": predictor, "joint": joint},
            metadata={"monotonic": self.monotonic},
            decoding="transducer",
        )

    def _stateless_layers(self) -> StatelessTransducer | None:
        """None for another predictor, and where a subclass, an adapter or a hook changes what is computed."""
        predictor = self.predictor
        if type(predictor) is not StatelessDecoder:
            return None
        methods = "initial_state", "predict_step", "joint"
        layers = predictor.mix[1], self.label_projection, self.joint_output
        is_plain = (
            all(getattr(type(self), name) is getattr(Transducer, name) for name in methods)
            and type(predictor.embedding) is nn.Embedding
            and all(type(layer) is nn.Linear for layer in layers)
            and not any(each._forward_hooks or each._forward_pre_hooks for each in (*predictor.modules(), *layers))
        )
        if not is_plain:
            return None
        mix = cast(nn.Linear, predictor.mix[1])
        return StatelessTransducer(
            self.project_frames,
            self.frame_projection.bias,
            predictor.embedding,
            mix,
            self.label_projection,
            self.joint_output,
        )

    def _exported_outputs(self, encoded: Tensor, lengths: Tensor) -> Tensors:
        return super()._exported_outputs(encoded, lengths) | {"frames": self.project_frames(encoded)}

    def _decoder_losses(self, batch: Batch, encoded: Tensor, lengths: Tensor) -> dict[str, Loss]:
        frames = self.project_frames(encoded)  # [B, T, joint_dim]
        predictions = self.predict(with_start(batch.targets, self.num_classes))  # [B, U+1, joint_dim]
        counts, blank = batch.target_lengths, self.num_classes - 1
        lattice = frames, predictions, self.joint, batch.targets, lengths, counts, blank
        if self.prune is None:
            return {"transducer": Loss(lean_rnnt_loss(*lattice, monotonic=self.monotonic), counts)}
        pruned, simple = pruned_rnnt_loss(
            *lattice,
            frame_logits=self.simple_joint.frame_output(encoded),  # [B, T, V+1]
            label_logits=self.simple_joint.label_output(predictions),  # [B, U+1, V+1]
            band=self.prune,
            monotonic=self.monotonic,
        )
        return {
            "transducer": Loss(pruned, counts, self._pruned_scale(batch.step)),
            "simple": Loss(simple, counts, self.simple_scale),
        }

    def _pruned_scale(self, step: int | None) -> float:
        if not self.training or step is None or step >= self.prune_warmup_steps:
            return 1.0
        return _FIRST_PRUNED_SCALE + (1 - _FIRST_PRUNED_SCALE) * step / self.prune_warmup_steps
