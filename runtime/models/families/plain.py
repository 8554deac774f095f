"""A user's plain `torch.nn.Module` as a model. What it can do follows from the methods that it has.

A model of features in HDF files has `extern_data`, a dict of `runtime.frontend.Tensor`s, in place of `sample_rate`.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from runtime import frontend
from runtime.data.batch import Batch
from runtime.data.datasets import GeneratedDataset
from runtime.data.loader import load_batch
from runtime.errors import abridged
from runtime.kernels import Alignment
from runtime.models.base import Loss, Wrapper
from runtime.models.export import Export, marked_outputs
from runtime.models.families.audio import AudioModel
from runtime.search.decoding import CtcDecoding, Decoding
from runtime.search.label_scorers import NetworkScorer
from runtime.search.protocols import LabelScorer
from runtime.specs import SpecError
from runtime.text.tokenizer import Tokenizer


class PlainModule(Wrapper, AudioModel):
    def __init__(self, module: nn.Module, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.wrapped = module
        self.has_ctc_outputs = hasattr(module, "ctc_log_probs")
        self.sample_rate = getattr(module, "sample_rate", 0)
        for name in ("frame_seconds", "extern_data", "kernels", "sums_losses"):
            setattr(self, name, getattr(module, name, getattr(self, name)))
        if hasattr(module, "align"):
            self.class_names = getattr(module, "class_names", self.class_names)

    def losses(self, batch: Batch) -> Mapping[str, Loss]:
        return self._own("be trained", "losses").losses(batch)

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self._own("give outputs for each sequence", "encode").encode(audio, lengths)

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        return self._own().ctc_log_probs(encoded) if self.has_ctc_outputs else super().ctc_log_probs(encoded)

    def outputs(self, batch: Batch, main: str | None = None) -> Mapping[str, frontend.Tensor]:
        return self._own().outputs(batch) if hasattr(self.wrapped, "outputs") else super().outputs(batch, main)

    def align(self, batch: Batch) -> Alignment:
        module = self._own("align transcripts", "sample_rate", "frame_seconds")
        return module.align(batch) if hasattr(module, "align") else super().align(batch)

    def decoding(self) -> Decoding:
        """Its own, or else that of CTC, unless that would leave out the very decoder that it was trained for."""
        if inspect.ismethod(getattr(self.wrapped, "decoding", None)):
            return self._own().decoding()
        module = self._own("recognise audio", "sample_rate", "frame_seconds", "encode", "ctc_log_probs")
        if unused := self._label_embeddings_beside_ctc():
            raise SpecError(
                f"The main loss of {type(module).__name__} looks at earlier labels, through {abridged(unused)}, but "
                "CTC decoding would not. Say how it is searched: give it a method decoding(self) that returns "
                "TransducerDecoding(self), AttentionDecoding(self) or CtcDecoding(self), from runtime.search."
            )
        return CtcDecoding(module)

    def sentence_log_probs(self, targets: Tensor, lengths: Tensor) -> Tensor:
        return self._own("score sentences", "sentence_log_probs").sentence_log_probs(targets, lengths)

    def label_scorer(self) -> LabelScorer:
        module = self._own("be fused into a search", "initial_state", "step")
        return NetworkScorer(module.initial_state, module.step, len(self.tokenizer), self._device())

    def export(self) -> Export:
        if hasattr(self.wrapped, "outputs"):
            export = marked_outputs(self.outputs)
        else:
            self._own("be exported", "encode")
            export = super().export()
        noted = {"labels": "class_names", "monotonic": "monotonic"}
        metadata = {key: getattr(self.wrapped, name) for key, name in noted.items() if hasattr(self.wrapped, name)}
        return dataclasses.replace(export, metadata=metadata)

    def to(self, *arguments: Any, **options: Any) -> Self:
        """A module may override this, to move tensors that it has not registered."""
        self.wrapped.to(*arguments, **options)
        return self

    def _own(self, purpose: str = "", *needed: str) -> Any:
        """The module, once it is known to have all that is `needed`."""
        if absent := [name for name in needed if not hasattr(self.wrapped, name)]:
            self._refuse(purpose, " and ".join(absent))
        return self.wrapped

    def _label_embeddings_beside_ctc(self) -> list[str]:
        """The embeddings of labels that the first loss depends on, and the CTC outputs do not."""
        tables = {
            name: module.weight
            for name, module in self.named_modules()
            if isinstance(module, nn.Embedding)
            and module.weight.requires_grad
            and 0 <= module.num_embeddings - len(self.tokenizer) <= 3  # a blank, a start and an end may be added
        }
        if not tables:
            return []

        def reached(value: Tensor) -> set[str]:
            if not value.requires_grad:
                return set()
            gradients = torch.autograd.grad(value.sum(), list(tables.values()), allow_unused=True)
            return {name for name, gradient in zip(tables, gradients, strict=True) if gradient is not None}

        batch = load_batch(GeneratedDataset(2, len(self.tokenizer), self.sample_rate), [0, 1]).to(self._device())
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            by_loss = reached(next(iter(self.losses(batch).values())).total)
            return sorted(by_loss - reached(self.ctc_log_probs(self.encode(batch.audio, batch.audio_lengths)[0])))
