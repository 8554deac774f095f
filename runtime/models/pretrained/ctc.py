"""A CTC model of transformers behind the interface of our own."""

import math
from typing import Any

from torch import Tensor, nn

from runtime import specs
from runtime.data.batch import Batch
from runtime.errors import MeropeError
from runtime.kernels import ctc_loss
from runtime.models.base import Loss
from runtime.models.export import Export
from runtime.models.families.audio import AudioModel
from runtime.models.pretrained.networks import build_network, make_config
from runtime.search.decoding import CtcDecoding, Decoding
from runtime.text.tokenizer import Tokenizer

_VARIANCE_FLOOR = 1e-7  # as in the models' own feature extractor


class PretrainedCtc(AudioModel):
    kernels = ("ctc",)
    backbone = ("encoder.*",)

    def __init__(self, spec: specs.PretrainedCtc, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.config = make_config(spec.config, spec.overrides, vocab_size=self.num_classes)
        model = build_network("AutoModelForCTC", self.config)
        self.encoder, self.dropout, self.ctc_output = model.base_model, model.dropout, model.lm_head
        # Otherwise it asks for the gradient of the audio, at the cost of a backward pass through frozen convolutions.
        self.encoder.feature_extractor._requires_grad = False
        self.sample_rate = spec.preprocessor["sampling_rate"]
        self.normalize = spec.preprocessor["do_normalize"]
        self.frame_seconds = _samples_per_frame(self.config) / self.sample_rate

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D] and their lengths.

        Each utterance runs alone. Many of these models normalise over time or convolve across padding, whatever mask
        they are given, so in a batch an utterance's output would depend on the others.
        """
        frames = [self._encode_one(samples[:length]) for samples, length in zip(audio, lengths.tolist(), strict=True)]
        encoded = nn.utils.rnn.pad_sequence(frames, batch_first=True)
        return self.dropout(encoded), lengths.new_tensor([len(each) for each in frames])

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

    def export(self) -> Export:
        raise MeropeError("A PretrainedCtc cannot be exported: it loops over a batch's utterances. Use merope serve.")

    def _encode_one(self, samples: Tensor) -> Tensor:
        if self.normalize and len(samples):
            samples = (samples - samples.mean()) / (samples.var(correction=0) + _VARIANCE_FLOOR).sqrt()
        samples = nn.functional.pad(samples, (0, max(0, self._fewest_samples() - len(samples))))
        return self.encoder(samples[None]).last_hidden_state[0]

    def _fewest_samples(self) -> int:
        """The convolutions refuse less than a frame, pooling needs two, and time masking more than a mask covers."""
        is_masking = self.training and self.config.mask_time_prob > 0
        length = 2 + self.config.mask_time_length * is_masking
        for kernel, stride in zip(self.config.conv_kernel[::-1], self.config.conv_stride[::-1], strict=True):
            length = (length - 1) * stride + kernel
        return length


def _samples_per_frame(config: Any) -> int:
    adapter = config.adapter_stride**config.num_adapter_layers if getattr(config, "add_adapter", False) else 1
    return math.prod(config.conv_stride) * adapter
