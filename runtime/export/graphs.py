"""A model as functions of plain tensors, one for each ONNX file."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from runtime.data.batch import INPUT, TARGET, Batch
from runtime.data.loader import load_batch
from runtime.data.sources import Needs, generated_data
from runtime.data.tokenizer import Tokenizer
from runtime.errors import MeropeError
from runtime.models.base import valid_mask
from runtime.models.decoders.transformer import Memory
from runtime.models.families.attention import Attention
from runtime.models.families.hmm import Hmm
from runtime.models.families.lm import NeuralLm
from runtime.models.families.transducer import Transducer
from runtime.models.pretrained.ctc import PretrainedCtc

Tensors = dict[str, Tensor]
Run = Callable[[Tensors], Tensors]

_TRACED, _CHECKED = [1, 2], ([2, 0, 1], [2])  # generated sequences: the check sees other sizes on both axes
_HYPOTHESES = 3  # for each of them
_STEPS = 4


class Graph(nn.Module):
    model: Any
    example: Tensors
    """The inputs to trace with."""
    axes: dict[str, dict[int, str]]
    """The dynamic ones of each input."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.weights = getattr(model, "network", model)
        vars(self)["model"] = model  # no submodule: a config's model names its parts otherwise than it holds them

    def comparisons(self, run: Run) -> Iterator[tuple[Tensors, Tensors]]:
        """What torch gives and what `run` does, on inputs of other shapes than the example's."""
        raise NotImplementedError


def graphs_of(model: Any, tokenizer: Tokenizer) -> dict[str, Graph]:
    """By the name of the part. The main one has none."""
    if isinstance(model, NeuralLm):
        return {"": _Step(model)}
    if not hasattr(model, "outputs") and not hasattr(model, "encode"):
        raise MeropeError(f"{type(model).__name__} cannot be exported: it is no model of audio, nor has outputs(batch)")
    if isinstance(model, PretrainedCtc):
        raise MeropeError("A PretrainedCtc cannot be exported: it loops over a batch's utterances. Use merope serve.")
    whole = _Sequences(model, tokenizer)
    if isinstance(model, Transducer):
        return {"": whole, "predictor": _Step(model), "joint": _Joint(model)}
    if isinstance(model, Attention):
        return {"": whole, "decoder": _AttendingStep(model, whole)}
    return {"": whole}


class _Sequences(Graph):
    """From each stream of the data, and the lengths of those that vary."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        super().__init__(model)
        self.data = generated_data(3, Needs.of(model, None, tokenizer, labelled=False))
        self.streams = [key for key in self.data.load(0)[1] if key != TARGET] or [TARGET]
        templates = getattr(model, "extern_data", {})
        self.varying = [key for key in self.streams if key not in templates or templates[key].dynamic_dims()]
        self.example = self.inputs(_TRACED)
        self.axes = {name: {0: "batch"} for name in self.example}
        self.axes |= {name: {0: "batch", 1: f"{name}_time"} for name in self.varying}

    def inputs(self, rows: list[int]) -> Tensors:
        batch = load_batch(self.data, rows)
        for key in self.varying:  # digital silence, where an epsilon that got lost would show
            batch.data[key][0, : batch.lengths[key][0] // 4] = 0
        values = {key: batch.data[key] if key in self.varying else batch.data[key][:, 0] for key in self.streams}
        return values | {f"{key}_lengths": batch.lengths[key] for key in self.varying}

    def comparisons(self, run: Run) -> Iterator[tuple[Tensors, Tensors]]:
        return ((self(inputs), run(inputs)) for inputs in map(self.inputs, _CHECKED))

    def forward(self, inputs: Tensors) -> Tensors:
        lengths = {key: inputs[f"{key}_lengths"] for key in self.varying}
        if not hasattr(self.model, "outputs"):
            return _acoustic_outputs(self.model, *self.model.encode(inputs[INPUT], lengths[INPUT]))
        data = {key: inputs[key] if key in self.varying else inputs[key][:, None] for key in self.streams}
        return _with_lengths(self.model.outputs(Batch([], data, lengths)))


def _acoustic_outputs(model: Any, encoded: Tensor, lengths: Tensor) -> Tensors:
    outputs = {}
    if hasattr(model, "ctc_log_probs") and getattr(model, "ctc_output", True) is not None:
        outputs["output"] = model.ctc_log_probs(encoded)
    if isinstance(model, Hmm):
        outputs["output"] = model.hmm_output(encoded).log_softmax(2)
    outputs |= {"encoder": encoded, "output_lengths": lengths}
    if isinstance(model, Transducer):
        outputs["frames"] = model.frame_projection(encoded)
    if isinstance(model, Attention):
        blocks = model.decoder.remember(encoded, lengths)
        outputs["memory"] = torch.stack([part for block in blocks for part in (block.keys, block.values)], dim=1)
    return outputs


def _with_lengths(outputs: Mapping[str, Any]) -> Tensors:
    tensors = {}
    for name, output in outputs.items():
        tensors[name] = output.raw_tensor
        for number, dim in enumerate(output.dynamic_dims(), 1):
            tensors[f"{name}_lengths{number if number > 1 else ''}"] = dim.get_size_tensor().raw_tensor.clone()
    return tensors


class _Joint(Graph):
    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self.example = self.inputs(2)
        self.axes = {name: {0: "hypotheses"} for name in self.example}

    def inputs(self, rows: int) -> Tensors:
        shape, generator = (rows, self.model.joint_output.in_features), torch.Generator().manual_seed(rows)
        return {name: torch.randn(shape, generator=generator) for name in ("frames", "predictions")}

    def comparisons(self, run: Run) -> Iterator[tuple[Tensors, Tensors]]:
        return ((self(inputs), run(inputs)) for inputs in map(self.inputs, (1, 5)))

    def forward(self, inputs: Tensors) -> Tensors:
        return {"output": self.model.joint(inputs["frames"], inputs["predictions"]).log_softmax(1)}


class _Step(Graph):
    """One label further. Callers begin with zeros for a state: the start label puts the real one in their place."""

    def __init__(self, model: Any, context: Tensors | None = None) -> None:
        super().__init__(model)
        self.start = model.num_classes - 1
        labels = torch.full([len(_TRACED) * _HYPOTHESES], self.start)
        first, self.structure = tree_flatten(self.initial_state(len(labels)))
        later = tree_leaves(self.step(labels, self.initial_state(len(labels)), context or {})[1])
        self.states = [f"state_{number}" for number in range(len(first))]
        self.example = {"labels": labels, **{name: x.contiguous() for name, x in zip(self.states, later, strict=True)}}
        self.axes = {name: {0: "hypotheses"} for name in self.example}
        for name, state in zip(self.states, first, strict=True):
            self.axes[name] |= {axis: "positions" for axis, size in enumerate(state.shape) if size == 0}

    def initial_state(self, rows: int) -> Any:
        decoder = self.model.predictor if isinstance(self.model, Transducer) else self.model.decoder
        return decoder.initial_state(rows)

    def step(self, labels: Tensor, state: Any, context: Tensors) -> tuple[Tensors, Any]:
        if isinstance(self.model, Transducer):
            predictions, state = self.model.predict_step(labels, state)
            return {"predictions": predictions}, state
        log_probs, state = self.model.step(labels, state)
        return {"output": log_probs}, state

    def context(self, rows: list[int]) -> Tensors:
        """The inputs that stay the same from step to step."""
        return {}

    def comparisons(self, run: Run) -> Iterator[tuple[Tensors, Tensors]]:
        """Each side goes on from its own states."""
        generator = torch.Generator().manual_seed(0)
        for rows in _CHECKED:
            labels, context = torch.full([len(rows) ** 2], self.start), self.context(rows)
            state = self.initial_state(len(labels))
            theirs = dict(zip(self.states, map(torch.zeros_like, tree_leaves(state)), strict=True))
            for _ in range(_STEPS):
                expected, state = self.step(labels, state, context)
                yield expected, (found := run({"labels": labels, **theirs, **context}))
                theirs = {name: found[f"next_{name}"] for name in self.states}
                labels = torch.randint(self.start, labels.shape, generator=generator)

    def forward(self, inputs: Tensors) -> Tensors:
        labels, states = inputs["labels"], []
        for name, first in zip(self.states, tree_leaves(self.initial_state(1)), strict=True):
            is_start = (labels == self.start).reshape(-1, *[1] * (first.dim() - 1))
            states.append(torch.where(is_start, first, inputs[name]) if first.numel() else inputs[name])
        outputs, state = self.step(labels, tree_unflatten(states, self.structure), inputs)
        return outputs | {f"next_{name}": x for name, x in zip(self.states, tree_leaves(state), strict=True)}


class _AttendingStep(_Step):
    def __init__(self, model: Attention, encoder: _Sequences) -> None:
        super().__init__(model, context := _memory(encoder, _TRACED))
        self.encoder = encoder
        self.example |= context
        self.axes |= {"memory": {0: "batch", 3: "frames"}, "output_lengths": {0: "batch"}}

    def step(self, labels: Tensor, state: Any, context: Tensors) -> tuple[Tensors, Any]:
        parts = context["memory"].unbind(1)
        visible = valid_mask(context["output_lengths"], parts[0].shape[2])[:, None, None, :]
        memory = [Memory(keys, values, visible) for keys, values in zip(parts[::2], parts[1::2], strict=True)]
        log_probs, state = self.model.step(labels, state, memory)
        return {"output": log_probs}, state

    def context(self, rows: list[int]) -> Tensors:
        return _memory(self.encoder, rows)


def _memory(encoder: _Sequences, rows: list[int]) -> Tensors:
    outputs = encoder(encoder.inputs(rows))
    return {name: outputs[name] for name in ("memory", "output_lengths")}
