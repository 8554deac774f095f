"""Whisper as a family of models.

Its tokens of text are our labels, and its end of text, which follows them, is class V. The later tokens, for
languages, tasks and times, occur only in the prompt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime import specs
from runtime.data.batch import Batch
from runtime.errors import DataError, MeropeError, abridged
from runtime.models.base import Loss
from runtime.models.export import Export
from runtime.models.families.audio import AudioModel
from runtime.models.pretrained.networks import build_network, make_config
from runtime.models.pretrained.whisper import decoder, encoder
from runtime.models.pretrained.whisper.features import WhisperFeatures
from runtime.search.alignment import LabelTime, align_attention
from runtime.search.beam import BeamSettings
from runtime.search.decoding import AttentionDecoding, Decoding
from runtime.search.hypothesis import Hypothesis
from runtime.search.labels import label_losses, padded_labels, with_start
from runtime.text.tokenizer import Tokenizer


class Memory(NamedTuple):
    frames: list[decoder.Frames]
    prompts: Tensor  # [B, P]


class Whisper(AudioModel):
    suppressed: Tensor
    suppressed_first: Tensor
    prompts: Tensor

    def __init__(self, spec: specs.Whisper, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        generation, config = spec.generation, make_config(spec.config, spec.overrides)
        if len(tokenizer) != generation["end"]:
            raise specs.SpecError(
                f"Whisper has {generation['end']} labels, but the vocabulary has {len(tokenizer)}. Keep its own, "
                "or put its encoder under another family with ImportEncoder."
            )
        network = build_network("AutoModel", config)
        self.features, self.encoder, self.decoder = WhisperFeatures(spec.preprocessor), network.encoder, network.decoder
        self.sample_rate, self.frame_seconds = self.features.sample_rate, self.features.frame_seconds * encoder.STRIDE
        self.fill_window, self.window_frames = spec.fill_window, config.max_source_positions
        self.window_samples = self.window_frames * encoder.STRIDE * self.features.hop
        self.alignment_heads: Sequence[Sequence[int]] = generation["alignment_heads"]

        self.register_buffer("prompts", torch.tensor(_prompts(spec)), persistent=False)  # [languages, P]
        self.max_labels: int = config.max_target_positions - self.prompts.shape[1]
        for name in ("suppressed", "suppressed_first"):
            is_listed = torch.isin(torch.arange(self.num_classes), torch.tensor(generation[name], dtype=torch.long))
            self.register_buffer(name, is_listed, persistent=False)

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D + 1] and their lengths.

        The decoder also attends to the silence that fills the window, so that counts among the frames. Their last
        column is 1 where there is audio, for the times of words.
        """
        if (longest := int(lengths.max())) > self.window_samples:
            raise DataError(
                f"An utterance lasts {longest / self.sample_rate:.2f} s, but Whisper hears "
                f"{self.window_samples / self.sample_rate:g} s at most. Give the search windows=Windows()."
            )
        if self.fill_window:
            features = self.features.in_window(audio, lengths, self.window_frames * encoder.STRIDE)
            feature_frames = torch.full_like(lengths, features.shape[1])
        else:
            features, feature_frames = self.features(audio, lengths)
        [encoded], frames = encoder.encode_window(self.encoder, features, feature_frames)
        audio_frames = encoder.count_frames(self.features.count_frames(lengths))
        has_audio = torch.arange(encoded.shape[1], device=lengths.device) < audio_frames[:, None]  # [B, T]
        return torch.cat([encoded, has_audio[:, :, None].to(encoded.dtype)], dim=2), frames

    def attend_to(self, encoded: Tensor, lengths: Tensor) -> Memory:
        frames = decoder.project_frames(self.decoder, encoded[:, :, :-1].contiguous(), lengths)
        if len(self.prompts) == 1:
            return Memory(frames, self.prompts.expand(len(encoded), -1))
        return Memory(frames, self.prompts[self._detect_languages(frames)])

    def logits(self, inputs: Tensor, memory: Memory | None) -> Tensor:
        """[N, U, V+1] for what follows each of `inputs` [N, U]."""
        outputs, _ = self._decode(inputs, self.initial_state(len(inputs)), memory)
        return self._class_logits(outputs)

    def initial_state(self, rows: int) -> decoder.Cache:
        return decoder.empty_cache(self.decoder, rows)

    def step(self, inputs: Tensor, state: decoder.Cache, memory: Memory | None) -> tuple[Tensor, decoder.Cache]:
        """Log probabilities [N, V+1] of what follows `inputs` [N], and the next state.

        The tokens that Whisper suppresses are ruled out here alone, so a given transcript may still hold them.
        """
        is_first = not decoder.cached_tokens(state)
        outputs, state = self._decode(inputs[:, None], state, memory)
        log_probs = self._class_logits(outputs[:, 0]).float().log_softmax(1)
        if memory is None:  # the internal LM is subtracted, so it must stay finite
            return log_probs, state
        ruled_out = self.suppressed | self.suppressed_first if is_first else self.suppressed
        return log_probs.masked_fill(ruled_out, -torch.inf), state

    def losses(self, batch: Batch) -> dict[str, Loss]:
        too_long = (batch.audio_lengths > self.window_samples) | (batch.target_lengths > self.max_labels)
        if tags := [tag for tag, is_so in zip(batch.tags, too_long.tolist(), strict=True) if is_so]:
            raise DataError(
                f"Whisper takes {self.window_samples / self.sample_rate:g} s and {self.max_labels} labels at most. "
                f"Cut or leave out {abridged(tags)}."
            )
        memory = self.attend_to(*self.encode(batch.audio, batch.audio_lengths))
        logits = self.logits(with_start(batch.targets, self.num_classes), memory)
        return {"ce": Loss(label_losses(logits, batch.targets, batch.target_lengths).sum(1), batch.target_lengths + 1)}

    def decoding(self) -> Decoding:
        return _WhisperDecoding(self)

    def export(self) -> Export:
        raise MeropeError("Whisper cannot be exported. Use its checkpoint with merope transcribe or merope serve.")

    def alignment_weights(self, frames: Tensor, labels: Sequence[int]) -> Tensor:
        """[heads, U+1, T']: where in the audio of `frames` [T, D + 1] it listens for each label and for the end."""
        targets, _ = padded_labels([labels], frames.device)
        memory = self.attend_to(frames[None], targets.new_tensor([len(frames)]))
        queries: list[Tensor] = []
        self._decode(with_start(targets, self.num_classes), self.initial_state(1), memory, queries)
        audio_frames = int(frames[:, -1].count_nonzero())
        weights = []
        for layer, head in self.alignment_heads:
            query = queries[layer][0, head, -len(labels) - 1 :]  # [U+1, D / heads]
            keys = memory.frames[layer].keys[0, head, :audio_frames]  # [T', D / heads]
            weights.append((query @ keys.T * keys.shape[1] ** -0.5).softmax(1))
        return torch.stack(weights)

    def _decode(
        self, inputs: Tensor, cache: decoder.Cache, memory: Memory | None, queries: list[Tensor] | None = None
    ) -> tuple[Tensor, decoder.Cache]:
        """[N, U] to [N, U, D]. The prompt takes the place of the first input."""
        tokens = inputs
        if not decoder.cached_tokens(cache):
            prompts = self.prompts[:1] if memory is None else memory.prompts
            tokens = torch.cat([prompts.repeat_interleave(len(inputs) // len(prompts), dim=0), inputs[:, 1:]], dim=1)
        frames = None if memory is None else memory.frames
        outputs, cache = decoder.decode(self.decoder, tokens, cache, frames, queries)
        return outputs[:, -inputs.shape[1] :], cache

    def _class_logits(self, outputs: Tensor) -> Tensor:
        return F.linear(outputs, self.decoder.embed_tokens.weight[: self.num_classes])

    @torch.no_grad()
    def _detect_languages(self, frames: list[decoder.Frames]) -> Tensor:
        """[B]: the row of `prompts` whose language is likeliest to follow the start token."""
        rows = len(frames[0].keys)
        starts, languages = self.prompts[:1, :1].expand(rows, 1), self.prompts[:, 1]
        outputs, _ = decoder.decode(self.decoder, starts, self.initial_state(rows), frames)
        return F.linear(outputs[:, 0], self.decoder.embed_tokens.weight[languages]).argmax(1)


def _prompts(spec: specs.Whisper) -> list[list[int]]:
    """One for each language that may be spoken."""
    tokens = spec.generation
    if not tokens["languages"]:  # a model of English alone
        return [[tokens["start"], tokens["no_timestamps"]]]
    languages = tokens["languages"].values() if spec.language is None else [tokens["languages"][spec.language]]
    task = tokens["tasks"]["translate" if spec.translate else "transcribe"]
    return [[tokens["start"], language, task, tokens["no_timestamps"]] for language in sorted(languages)]


class _WhisperDecoding(AttentionDecoding):
    """Keeps hypotheses within the positions that the decoder has, and times them by its attention."""

    def __init__(self, model: Whisper) -> None:
        super().__init__(model)
        self._whisper = model
        self.max_samples = model.window_samples
        self.min_samples = model.window_samples if model.fill_window else 0

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return super().greedy(encoded, lengths, self._limited(max_labels))

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return super().beam_search(encoded, lengths, settings._replace(max_labels=self._limited(settings.max_labels)))

    def forced_scores(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        limit = self._whisper.max_labels
        scores = super().forced_scores(frames, targets[:, :limit], target_lengths.clamp(max=limit))
        return scores.where(target_lengths <= limit, -torch.inf)

    def label_times(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        log_probs = self._label_log_probs(frames, *padded_labels([labels], self.device))[0, :-1].tolist()
        return align_attention(self._whisper.alignment_weights(frames, labels), log_probs)

    def _limited(self, max_labels: Tensor) -> Tensor:
        return max_labels.clamp(max=self._whisper.max_labels)
