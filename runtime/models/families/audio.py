"""What follows for any model of audio from its encoder and, where it has them, its CTC outputs."""

from collections.abc import Mapping

from torch import Tensor

from runtime import frontend
from runtime.data.batch import Batch
from runtime.errors import MeropeError
from runtime.kernels import Alignment, viterbi_alignment
from runtime.models.base import Model
from runtime.models.export import Export, Tensors, WholeSequences
from runtime.models.families.transcripts import ctc_alignments
from runtime.models.outputs import OUTPUT
from runtime.padding import zero_padding
from runtime.text.tokenizer import Tokenizer


class AudioModel(Model):
    sample_rate: int

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.num_classes = len(tokenizer) + 1
        """One for each label, and a last one for the blank or the end of the sentence."""
        self.class_names = [*tokenizer.labels, "<blank>"]
        self.has_ctc_outputs = type(self).ctc_log_probs is not AudioModel.ctc_log_probs

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D] and their lengths."""
        self._refuse("read audio", "encode")

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """[B, T, num_classes], with the blank last."""
        raise MeropeError(f"This task needs CTC outputs, which this {type(self.unwrapped()).__name__} does not have")

    def outputs(self, batch: Batch, main: str | None = None) -> Mapping[str, frontend.Tensor]:
        """ "output" is the log-probabilities of each frame, and "encoder" the frames that they are computed from."""
        if (name := main or OUTPUT) not in (OUTPUT, "encoder"):
            raise MeropeError(f"A model of audio has the outputs 'output' and 'encoder', not {name!r}")
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        values = self._frame_log_probs(encoded) if name == OUTPUT else encoded
        time = frontend.Dim(frontend.convert_to_tensor(lengths, dims=[frontend.batch_dim]), name="time")
        dims = [frontend.batch_dim, time, frontend.Dim(values.shape[2])]
        return {name: frontend.convert_to_tensor(values, dims=dims, name=name)}

    def align(self, batch: Batch) -> Alignment:
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        log_probs = self.ctc_log_probs(encoded)
        automata = ctc_alignments(batch, self.tokenizer, blank=log_probs.shape[-1] - 1)
        return viterbi_alignment(log_probs, automata, lengths, normalize=False)

    def frame_labels(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        return self.ctc_log_probs(encoded).argmax(2), lengths

    def export(self) -> Export:
        def forward(batch: Batch) -> Tensors:
            encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
            return self._exported_outputs(zero_padding(encoded, lengths), lengths)

        return Export(WholeSequences(forward), decoding="ctc" if self.has_ctc_outputs else None)

    def _frame_log_probs(self, encoded: Tensor) -> Tensor:
        return self.ctc_log_probs(encoded)

    def _exported_outputs(self, encoded: Tensor, lengths: Tensor) -> Tensors:
        scores = {OUTPUT: self.ctc_log_probs(encoded)} if self.has_ctc_outputs else {}
        return {**scores, "encoder": encoded, "output_lengths": lengths}
