"""How a family describes its ONNX files: as functions of plain tensors. `runtime.deploy` traces and checks them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

from torch import Tensor

from runtime import frontend
from runtime.data.batch import Batch
from runtime.search.state import State

Tensors: TypeAlias = dict[str, Tensor]


@dataclasses.dataclass(frozen=True)
class WholeSequences:
    """From the streams of a batch, with their lengths."""

    forward: Callable[[Batch], Tensors]


@dataclasses.dataclass(frozen=True)
class LabelStep:
    """One label further, for N hypotheses."""

    start_label: int
    initial_state: Callable[[int], State]
    step: Callable[[Tensor, State, Tensors], tuple[Tensors, State]]
    """From the labels [N], the state and the context."""
    context: Mapping[str, Mapping[int, str]] = dataclasses.field(default_factory=dict)
    """Outputs of the main file that each step takes, with their dynamic axes."""


@dataclasses.dataclass(frozen=True)
class RowWise:
    """From one vector for each of N hypotheses in each input."""

    input_dims: Mapping[str, int]
    forward: Callable[[Tensors], Tensors]


@dataclasses.dataclass(frozen=True)
class Export:
    main: WholeSequences | LabelStep
    parts: Mapping[str, LabelStep | RowWise] = dataclasses.field(default_factory=dict)
    """Further files, under the names that the spec lists as `exported_parts`."""
    metadata: Mapping[str, object] = dataclasses.field(default_factory=dict)
    """What each file notes beside the sample rate and the labels, or in their place."""
    decoding: Literal["ctc", "transducer", "attention"] | None = None
    """Which of the manual's layouts the files have, if `merope transcribe` can search them."""


def marked_outputs(outputs: Callable[[Batch], Mapping[str, frontend.Tensor]]) -> Export:
    """The export of a model's `outputs`, each followed by the lengths of its dynamic axes."""

    def forward(batch: Batch) -> Tensors:
        tensors = {}
        for name, output in outputs(batch).items():
            tensors[name] = output.raw_tensor
            for number, dim in enumerate(output.dynamic_dims(), 1):
                tensors[f"{name}_lengths{number if number > 1 else ''}"] = dim.get_size_tensor().raw_tensor.clone()
        return tensors

    return Export(WholeSequences(forward))
