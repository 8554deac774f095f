"""What CTC, transducer and attention models share: CTC output layers, and a place for further losses."""

from collections.abc import Mapping
from typing import cast

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import WORDS, Batch
from runtime.data.speakers import speakers_of
from runtime.kernels import ctc_loss, full_sum_loss
from runtime.models.base import Loss
from runtime.models.families.acoustic import AcousticModel
from runtime.models.families.consistency import consistency_losses, mean_of_views, two_views, warmed_up
from runtime.models.families.transcripts import ctc_alignments
from runtime.models.protocols import Encoder, LayeredEncoder
from runtime.models.slots import build_layered_encoder
from runtime.specs.models import EndToEndModel as EndToEndSpec
from runtime.text.tokenizer import Tokenizer


class EndToEndModel(AcousticModel):
    kernels: tuple[str, ...] = ("ctc",)

    def __init__(self, spec: EndToEndSpec, tokenizer: Tokenizer, ctc_scale: float) -> None:
        super().__init__(spec, tokenizer)
        self.ctc_scale, self.has_ctc_outputs = ctc_scale, bool(ctc_scale)
        self.consistency_scale = spec.consistency * ctc_scale
        self.consistency_warmup_steps = spec.consistency_warmup_steps
        self.intermediate_scales = dict(sorted(spec.intermediate_ctc.items()))
        if tokenizer.phones is not None:
            self.kernels = tuple("full_sum" if name == "ctc" else name for name in self.kernels)
        dim = self.encoder.output_dim
        self.ctc_output = nn.Linear(dim, self.num_classes) if ctc_scale else None
        self.intermediate_outputs = nn.ModuleList(nn.Linear(dim, self.num_classes) for _ in self.intermediate_scales)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        """The decoder's loss, "ctc", "consistency", "ctc_<layer>" and the extra ones, as far as there are any."""
        if self.training and self.consistency_scale:
            with speakers_of(views := two_views(batch)):
                losses = self._losses(views, has_two_views=True)
            return {name: mean_of_views(loss, len(batch)) for name, loss in losses.items()}
        return self._losses(batch, has_two_views=False)

    def _losses(self, batch: Batch, has_two_views: bool) -> dict[str, Loss]:
        intermediate, encoded, lengths = self._encode_layers(batch)

        variants = ctc_alignments(batch, self.tokenizer, self.num_classes - 1) if WORDS in batch.data else None

        def ctc(logits: Tensor, scale: float) -> Loss:
            if variants is not None:
                return Loss(full_sum_loss(logits, variants, lengths), batch.target_lengths, scale)
            totals = ctc_loss(logits, batch.targets, lengths, batch.target_lengths, blank=self.num_classes - 1)
            return Loss(totals, batch.target_lengths, scale)

        ctc_losses = {}
        if self.ctc_output:
            logits = self.ctc_output(encoded)  # [B, T, V+1]
            ctc_losses["ctc"] = ctc(logits, self.ctc_scale)
            if has_two_views:
                scale = self.consistency_scale * warmed_up(batch.step, self.consistency_warmup_steps)
                ctc_losses["consistency"] = Loss(consistency_losses(logits, lengths), lengths, scale)
        layers = zip(self.intermediate_scales.items(), self.intermediate_outputs, intermediate, strict=True)
        for (layer, scale), output, frames in layers:
            ctc_losses[f"ctc_{layer}"] = ctc(output(frames), scale)
        own = self._decoder_losses(batch, encoded, lengths) | ctc_losses
        extra = self.extra_losses(batch, encoded, lengths)
        if taken := sorted(own.keys() & extra.keys()):
            raise specs.SpecError(f"{type(self).__name__} has a loss {taken[0]!r} already. Give yours another name.")
        return {**own, **extra}

    def extra_losses(self, batch: Batch, encoded: Tensor, lengths: Tensor) -> Mapping[str, Loss]:
        """Override this to add losses on the encoder's frames [B, T, D]."""
        return {}

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """[B, T, num_classes], with the blank last."""
        if self.ctc_output is None:
            raise specs.SpecError(f"This {type(self).__name__} has no CTC outputs. Train it with a ctc_scale above 0.")
        return self.ctc_output(encoded).float().log_softmax(dim=-1)

    def _decoder_losses(self, batch: Batch, encoded: Tensor, lengths: Tensor) -> dict[str, Loss]:
        return {}

    def _build_encoder(self, spec: specs.AcousticModel) -> Encoder:
        if layers := sorted(cast(EndToEndSpec, spec).intermediate_ctc):
            return build_layered_encoder(spec.encoder, self.features.output_dim, layers)
        return super()._build_encoder(spec)

    def _encode_layers(self, batch: Batch) -> tuple[list[Tensor], Tensor, Tensor]:
        """The frames of the intermediate layers, those of the last, and their lengths."""
        if not self.intermediate_scales:
            return [], *self.encode(batch.audio, batch.audio_lengths)
        features, lengths = self.augmented_features(batch.audio, batch.audio_lengths)
        (*intermediate, encoded), lengths = cast(LayeredEncoder, self.encoder).layer_outputs(features, lengths)
        return intermediate, encoded, lengths
