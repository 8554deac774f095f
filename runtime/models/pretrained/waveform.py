"""Running the networks of transformers that read the waveform: wav2vec 2.0, HuBERT, WavLM and their kin."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime.models.pretrained import traceable
from runtime.padding import valid_mask, zero_padding
from runtime.specs.pretrained import masks_padding

_VARIANCE_FLOOR = 1e-7  # as in the models' own feature extractor
_MOST_PADDING = 0.15  # on a CPU, as a share of the longest utterance that runs at the same time


def waveform_preprocessor(extractor: Any) -> dict[str, Any]:
    """What `WaveformFeatures` needs to know of a feature extractor of transformers."""
    return {"sampling_rate": extractor.sampling_rate, "do_normalize": extractor.do_normalize}


class WaveformFeatures(nn.Module):
    """Each sample is a frame."""

    output_dim = 1

    def __init__(self, preprocessor: Mapping[str, Any]) -> None:
        super().__init__()
        self.sample_rate: int = preprocessor["sampling_rate"]
        self.frame_seconds, self.normalize = 1 / self.sample_rate, preprocessor["do_normalize"]

    def forward(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[B, samples] to [B, samples, 1]."""
        if self.normalize and traceable.is_tracing():
            return traceable.normalized_over_time(
                zero_padding(audio, lengths)[:, :, None], lengths, _VARIANCE_FLOOR
            ), lengths
        if self.normalize:
            rows = [_normalized(samples[:length]) for samples, length in zip(audio, lengths.tolist(), strict=True)]
            audio = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        return audio[:, :, None], lengths


def _normalized(samples: Tensor) -> Tensor:
    if not len(samples):
        return samples
    return (samples - samples.mean()) / (samples.var(correction=0) + _VARIANCE_FLOOR).sqrt()


def samples_per_frame(config: Any) -> int:
    adapter = config.adapter_stride**config.num_adapter_layers if getattr(config, "add_adapter", False) else 1
    return math.prod(config.conv_stride) * adapter


def spare_audio_gradient(network: Any) -> None:
    """The network would ask for it, at the cost of a backward pass through frozen convolutions."""
    network.feature_extractor._requires_grad = False


def encode(
    network: Any, audio: Tensor, lengths: Tensor, intermediate_layers: Sequence[int] = ()
) -> tuple[list[Tensor], Tensor]:
    """Audio [B, samples] to the frames [B, T, D] of each intermediate layer and the last, and their lengths."""
    if traceable.is_tracing():
        encoded, frames = traceable.encode_waveform(network, audio, lengths, _samples_for(network.config, 2))
        return [encoded], frames
    if not masks_padding(vars(network.config) | {"model_type": network.config.model_type}):
        encoded, frames = encode_each(network, audio, lengths)
        return [encoded], frames
    groups = _similar_lengths(lengths.tolist()) if audio.is_cpu else []  # a GPU prefers one batch to less padding
    if len(groups) < 2:
        return _encode_together(network, audio, lengths, intermediate_layers)

    by_row: dict[int, Tensor] = {}  # [T, outputs, D]
    for rows in groups:
        outputs, frames = _encode_together(network, audio[rows, : lengths[rows[0]]], lengths[rows], intermediate_layers)
        for row, stacked, count in zip(rows, torch.stack(outputs, dim=2), frames.tolist(), strict=True):
            by_row[row] = stacked[:count]
    joined, frames = _padded([by_row[row] for row in range(len(audio))], lengths)
    return list(joined.unbind(2)), frames


def _similar_lengths(lengths: list[int]) -> list[list[int]]:
    """The rows in groups that need little padding, each with its longest first."""
    groups: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        if groups and lengths[row] >= (1 - _MOST_PADDING) * lengths[groups[-1][0]]:
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _encode_together(
    network: Any, audio: Tensor, lengths: Tensor, intermediate_layers: Sequence[int]
) -> tuple[list[Tensor], Tensor]:
    features, frames = _convolve(network, audio, lengths)  # [B, T, channels]
    features = F.pad(features, (0, 0, 0, max(0, _fewest_frames(network) - features.shape[1])))
    inside = valid_mask(frames, features.shape[1])
    projected = network.feature_projection(features)  # [B, T, D]
    if isinstance(projected, tuple):  # all but HuBERT add their normalised input
        projected = projected[0]
    masked = network._mask_hidden_states(projected, attention_mask=inside)  # its SpecAugment, in training only
    with _recording(network.encoder.layers[: max(intermediate_layers, default=0)]) as outputs:
        encoded = network.encoder(masked, attention_mask=None if inside.all() else inside).last_hidden_state
    outputs[0] = masked  # LayerDrop may have skipped a layer. Then its input stands for its output.
    intermediate = [outputs[max(number for number in outputs if number <= layer)] for layer in intermediate_layers]
    return [*intermediate, encoded], frames


def encode_each(network: Any, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The last layer's frames, with each utterance on its own."""
    rows = _unpadded(audio, lengths, _samples_for(network.config, _fewest_frames(network)))
    return _padded([network(samples[None]).last_hidden_state[0] for samples in rows], lengths)


def _convolve(network: Any, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    config, fewest = network.config, _samples_for(network.config, 2)
    if config.feat_extract_norm == "group":  # normalises over time, whatever the mask
        rows = _unpadded(audio, lengths, fewest)
        return _padded([network.feature_extractor(samples[None])[0].T for samples in rows], lengths)
    audio = F.pad(zero_padding(audio, lengths), (0, max(0, fewest - audio.shape[1])))
    frames = (lengths.clamp(min=fewest) - _samples_for(config, 1)) // math.prod(config.conv_stride) + 1
    return network.feature_extractor(audio).mT, frames


def _fewest_frames(network: Any) -> int:
    """Pooling needs two, and time masking more than a mask covers."""
    is_masking = network.training and network.config.mask_time_prob > 0
    return 2 + network.config.mask_time_length * is_masking


def _samples_for(config: Any, frames: int) -> int:
    length = frames
    for kernel, stride in zip(config.conv_kernel[::-1], config.conv_stride[::-1], strict=True):
        length = (length - 1) * stride + kernel
    return length


def _unpadded(audio: Tensor, lengths: Tensor, fewest: int) -> Iterator[Tensor]:
    for samples, length in zip(audio, lengths.tolist(), strict=True):
        yield F.pad(samples[:length], (0, max(0, fewest - length)))


def _padded(frames: list[Tensor], like: Tensor) -> tuple[Tensor, Tensor]:
    return nn.utils.rnn.pad_sequence(frames, batch_first=True), like.new_tensor([len(each) for each in frames])


@contextlib.contextmanager
def _recording(layers: Sequence[nn.Module]) -> Iterator[dict[int, Tensor]]:
    """The output of each layer that runs, by its number from 1."""
    outputs: dict[int, Tensor] = {}

    def record(number: int, _layer: nn.Module, _inputs: object, output: Any) -> None:
        outputs[number] = output[0] if isinstance(output, tuple) else output

    with contextlib.ExitStack() as hooks:
        for number, layer in enumerate(layers, start=1):
            hooks.enter_context(layer.register_forward_hook(functools.partial(record, number)))
        yield outputs
