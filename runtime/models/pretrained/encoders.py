"""Pretrained encoders and their features, as parts of any family."""

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from runtime import specs
from runtime.formats.checkpoint import read_checkpoint
from runtime.models.initialization import to_be_loaded, will_be_loaded
from runtime.models.pretrained import traceable, waveform
from runtime.models.pretrained.loading import MASK_EMBEDDING
from runtime.models.pretrained.networks import build_network, make_config, skipping_random_weights
from runtime.models.pretrained.whisper import encoder as whisper
from runtime.models.weights import load_weights
from runtime.text.tokenizer import Tokenizer


def features(spec: specs.PretrainedFeatures) -> nn.Module:
    is_spectral = "n_fft" in spec.preprocessor
    return (traceable.WhisperFeatures if is_spectral else waveform.WaveformFeatures)(spec.preprocessor)


def encoder(spec: specs.PretrainedEncoder, input_dim: int, intermediate_layers: Sequence[int] = ()) -> nn.Module:
    """With its pretrained weights, unless a checkpoint is about to replace them."""
    with to_be_loaded():
        built = (_WhisperEncoder if spec.config["model_type"] == "whisper" else _WaveformEncoder)(spec)
    if input_dim != built.input_dim:
        raise specs.SpecError(
            f"This encoder reads {built.input_dim} features, not {input_dim}. Give it its own import's out_features."
        )
    built.intermediate_layers = intermediate_layers
    if not will_be_loaded():
        if spec.weights is None:
            raise specs.SpecError("A new model needs PretrainedEncoder.weights. Take the out_encoder of ImportEncoder.")
        stored, wanted = read_checkpoint(spec.weights, mmap=True)["model"], built.network.state_dict()
        if MASK_EMBEDDING in wanted:  # `overrides` may have switched masking on
            stored.setdefault(MASK_EMBEDDING, torch.zeros_like(wanted[MASK_EMBEDDING]))
        kept = {name: tensor for name, tensor in stored.items() if name in wanted}
        load_weights(built.network, {"model": kept}, spec.weights, Tokenizer.from_labels([]))
    return built


class _Encoder(nn.Module):
    network: Any
    input_dim: int
    intermediate_layers: Sequence[int] = ()

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, frames = self.layer_outputs(features, lengths)
        return outputs[-1], frames

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        raise NotImplementedError


class _WaveformEncoder(_Encoder):
    input_dim = 1

    def __init__(self, spec: specs.PretrainedEncoder) -> None:
        super().__init__()
        config = make_config(spec.config, spec.overrides, num_hidden_layers=spec.depth())
        self.network = build_network("AutoModel", config)
        self.stride = waveform.samples_per_frame(config)
        self.output_dim = config.output_hidden_size if getattr(config, "add_adapter", False) else config.hidden_size
        waveform.spare_audio_gradient(self.network)
        # It is the input of the lowest layer, so training it would take a backward pass through all frozen ones.
        if (embedding := getattr(self.network, MASK_EMBEDDING, None)) is not None:
            embedding.requires_grad_(False)

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        return waveform.encode(self.network, features[:, :, 0], lengths, self.intermediate_layers)


class _WhisperEncoder(_Encoder):
    """It pads nothing to a full window, and cuts longer audio into several."""

    stride = whisper.STRIDE

    def __init__(self, spec: specs.PretrainedEncoder) -> None:
        super().__init__()
        config = make_config(spec.config, spec.overrides, encoder_layers=spec.depth())
        modeling = importlib.import_module("transformers.models.whisper.modeling_whisper")
        with skipping_random_weights():
            self.network = modeling.WhisperEncoder(config).float()
        self.input_dim, self.output_dim = config.num_mel_bins, config.d_model
        self.window = config.max_source_positions * self.stride

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        if traceable.is_tracing():
            encoded, frames = traceable.encode_whisper(self.network, features, lengths, self.window)
            return [encoded], frames
        windows = []
        for start in range(0, features.shape[1], self.window):
            inside = (lengths - start).clamp(1, self.window)  # attention needs a frame, even if it is padding
            part = features[:, start : start + self.window]
            windows.append(whisper.encode_window(self.network, part, inside, self.intermediate_layers)[0])
        return [torch.cat(parts, dim=1) for parts in zip(*windows, strict=True)], whisper.count_frames(lengths)
