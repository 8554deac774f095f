"""A CTC model of transformers behind the interface of our own."""

from torch import Tensor

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import ctc_loss
from runtime.models.base import Loss
from runtime.models.families.audio import AudioModel
from runtime.models.pretrained import waveform
from runtime.models.pretrained.networks import build_network, make_config
from runtime.search.decoding import CtcDecoding, Decoding
from runtime.text.tokenizer import Tokenizer


class PretrainedCtc(AudioModel):
    kernels = ("ctc",)
    backbone = ("encoder.*",)

    def __init__(self, spec: specs.PretrainedCtc, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.config = make_config(spec.config, spec.overrides, vocab_size=self.num_classes)
        model = build_network("AutoModelForCTC", self.config)
        self.encoder, self.dropout, self.ctc_output = model.base_model, model.dropout, model.lm_head
        waveform.spare_audio_gradient(self.encoder)
        self.features = waveform.WaveformFeatures(spec.preprocessor)
        self.sample_rate = self.features.sample_rate
        self.frame_seconds = waveform.samples_per_frame(self.config) / self.sample_rate

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D] and their lengths."""
        samples = self.features(audio, lengths)[0][:, :, 0]
        if self.training:  # a batch would draw other masks and dropout, and so change what this kind trains to
            encoded, frames = waveform.encode_each(self.encoder, samples, lengths)
        else:
            [encoded], frames = waveform.encode(self.encoder, samples, lengths)
        return self.dropout(encoded), frames

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """[B, T, num_classes], with the blank last."""
        return self.ctc_output(encoded).float().log_softmax(dim=-1)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        blank = self.ctc_output.out_features - 1
        totals = ctc_loss(self.ctc_output(encoded), batch.targets, lengths, batch.target_lengths, blank=blank)
        return {"ctc": Loss(totals, batch.target_lengths)}

    def decoding(self) -> Decoding:
        return CtcDecoding(self)
