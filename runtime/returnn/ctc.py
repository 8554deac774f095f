"""The CTC network of a config for RETURNN or MiniReturnn, as a model that our searches take."""

import functools
import os
from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor

from runtime.data.batch import Batch
from runtime.errors import MeropeError, suggestion
from runtime.frontend import batch_dim
from runtime.models.base import Wrapper
from runtime.models.families.audio import AudioModel
from runtime.parts import construct
from runtime.returnn.loading import load_model_def
from runtime.returnn.specs import MiniModel
from runtime.search.decoding import CtcDecoding, Decoding
from runtime.search.protocols import CtcModel
from runtime.specs import ReturnnCtc, SpecError
from runtime.text.tokenizer import Tokenizer

_NEVER = -1e4  # the log-probability of a label that stands in the vocabulary only as the blank's name
_PROBED_SECONDS = (1, 5)


class Ctc(Wrapper, AudioModel):
    """Its "encoder" is the whole network, and gives log-probabilities with the blank last."""

    has_losses = False

    def __init__(self, spec: ReturnnCtc, tokenizer: Tokenizer, epoch: int, step: int) -> None:
        super().__init__(tokenizer)
        files = [spec.config] if isinstance(spec.config, str | os.PathLike) else spec.config
        model_def, values = load_model_def(files)
        self.spec, self.sample_rate = spec, spec.sample_rate
        self.functions = construct(model_def, {"tokenizer": tokenizer}, {"epoch": epoch, "step": step})
        self.wrapped = self.functions.wrapped
        self._has_step = model_def.forward_step is not None and not isinstance(model_def, MiniModel)
        self._audio = _audio_options([values.get(key) for key in ("train", "forward_data", "forward", "dev")])
        rate = self._audio.get("sample_rate") or self.sample_rate
        if self._audio.get("features", "raw") != "raw" or rate != self.sample_rate:
            raise SpecError(
                f"ReturnnCtc gives the network samples at {self.sample_rate} Hz, but the audio of "
                f"{os.fspath(files[0])} has other features or another sample_rate: {self._audio}"
            )

    @functools.cached_property
    def frame_seconds(self) -> float:  # type: ignore[override]
        """Measured, since no config states it."""
        noise = torch.randn(_PROBED_SECONDS[1] * self.sample_rate, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            few, many = (len(self._frames(noise[: n * self.sample_rate].to(self._device()))) for n in _PROBED_SECONDS)
        return (_PROBED_SECONDS[1] - _PROBED_SECONDS[0]) / max(many - few, 1)

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each utterance goes alone, since few such networks keep padding out of their convolutions."""
        frames = [self._frames(samples[:length]) for samples, length in zip(audio, lengths.tolist(), strict=True)]
        counts = torch.tensor([len(each) for each in frames], device=lengths.device)
        return torch.nn.utils.rnn.pad_sequence(frames, batch_first=True), counts

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        return encoded

    def decoding(self) -> Decoding:
        return CtcDecoding(cast(CtcModel, self))

    def _frames(self, samples: Tensor) -> Tensor:
        """[samples] to [T, V+1]."""
        if factor := self._audio.get("preemphasis"):
            samples = torch.cat([samples[:1], samples[1:] - factor * samples[:-1]])
        if self._audio.get("peak_normalization"):
            samples = samples / samples.abs().max().clamp(min=torch.finfo(samples.dtype).tiny)
        length = torch.tensor([len(samples)], device=samples.device)
        scores = self._by_step(samples, length) if self._has_step else self._by_call(samples, length)
        return self._blank_last(scores.float().log_softmax(1))

    def _by_step(self, samples: Tensor, length: Tensor) -> Tensor:
        templates = self.functions.extern_data
        key = next((key for key, x in templates.items() if x.dtype.startswith("float")), "")
        if not key or any(size != 1 for size in templates[key].frame_shape()):
            raise SpecError("ReturnnCtc gives the network samples, but its extern_data declares none")
        data = samples.reshape(1, -1, *templates[key].frame_shape())
        outputs = self.functions.outputs(Batch(["utterance"], {key: data}, {key: length}))
        if (name := self.spec.output or next(iter(outputs))) not in outputs:
            raise SpecError(f"forward_step marks no output {name!r}. {suggestion(name, outputs)}")
        if len(dims := outputs[name].dims) != 3:
            raise SpecError(f"The output {name!r} has the dims {list(dims)}. Name the scores as ReturnnCtc's output.")
        return outputs[name].raw_tensor.select(dims.index(batch_dim), 0)

    def _by_call(self, samples: Tensor, length: Tensor) -> Tensor:
        advice = "Add a config file with a forward_step that marks the scores as an output."
        try:
            result = self.functions.call(lambda network: network(samples[None, :, None], length))
        except TypeError as error:
            raise MeropeError(f"The network cannot be called with (audio, lengths): {error}. {advice}") from None
        scores = result[0] if isinstance(result, tuple) else result
        scores = scores[-1] if isinstance(scores, list) else scores  # inner layers come first
        if not isinstance(scores, Tensor) or scores.dim() != 3 or len(scores) != 1:
            raise MeropeError(f"The network's first result is not the scores [batch, time, classes]. {advice}")
        return scores[0]

    def _blank_last(self, log_probs: Tensor) -> Tensor:
        classes, labels = log_probs.shape[1], len(self.tokenizer)
        if classes not in (labels, labels + 1) or not -classes <= self.spec.blank < classes:
            raise SpecError(
                f"The network has {classes} classes, which does not fit the blank {self.spec.blank} and "
                f"a vocabulary of {labels} labels. Use that of the training."
            )
        blank = self.spec.blank % classes
        before, own, after = log_probs.split([blank, 1, classes - blank - 1], dim=1)
        listed = [torch.full_like(own, _NEVER)] if classes == labels else []
        return torch.cat([before, *listed, after, own], dim=1)


def _audio_options(entry: Any) -> dict[str, Any]:
    """Those of the first OggZipDataset, however deep it lies."""
    if isinstance(entry, Mapping):
        if entry.get("class") == "OggZipDataset" and isinstance(entry.get("audio"), Mapping):
            return {"features": "mfcc", "peak_normalization": True, **entry["audio"]}
        entry = list(entry.values())
    return next(filter(None, map(_audio_options, entry)), {}) if isinstance(entry, list | tuple) else {}
