"""The keys of the tasks that run a trained model over data, other than to recognise it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

from runtime.specs._types import File, SpecError
from runtime.specs.configs.models import InferenceConfig
from runtime.specs.models import require_ability
from runtime.specs.sources import Source


class EvalConfig(InferenceConfig, task="eval", builds="runtime.tasks.evaluate:run"):
    """Computes the losses of a model."""

    dev: File | Source | None = None
    eval_datasets: Mapping[str, File | Source] = dataclasses.field(default_factory=dict)
    eval_output_file: File | None = None
    """Gets a Python dict of each loss per label or frame, under keys such as "dev_loss_ctc"."""
    eval_output_file_per_seq: File | None = None
    """Gets each sequence's score, sorted by tag. It takes a single dataset."""
    output_per_seq_file_format: Literal["txt", "py"] = "txt"
    """A line for each sequence with ";" between its fields, or a Python dict from each tag to a dict of them."""
    output_per_seq_format: Sequence[Literal["seq_tag", "seq_len", "score"]] = ("seq_tag", "score")
    """The score is the sum of a loss over the sequence, and the length is the count that goes with it."""
    loss_name: str | None = None
    """That loss. By default, the first."""

    def datasets(self) -> dict[str, File | Source]:
        return {**({} if self.dev is None else {"dev": self.dev}), **self.eval_datasets}

    def validate(self) -> None:
        if not self.datasets():
            raise SpecError("The task eval needs dev or eval_datasets")
        if self.eval_output_file_per_seq is not None and len(self.datasets()) > 1:
            raise SpecError(
                f"eval_output_file_per_seq is for one dataset, but there are {', '.join(self.datasets())}. "
                "Set the others to None."
            )


class OutputsConfig(InferenceConfig):
    forward_data: File | Source
    """The data, or the name of one of the config's datasets. By default "eval", or else "dev"."""
    forward_output_layer: str | None = None
    """The main output. A model of audio has "output" (CTC log-probabilities) and "encoder"."""

    def validate(self) -> None:
        if self.forward_output_layer in (None, "output"):
            require_ability(self.model_def, "outputs")


class ForwardConfig(OutputsConfig, task="forward", builds="runtime.tasks.forward:run"):
    """Writes a model's outputs to an HDF file, the main one as "data", or hands them to a callback, or both."""

    output_file: File | None = None
    forward_callback: object = None
    """A `runtime.frontend.ForwardCallbackIface`, or a function or class that makes one.

    The loader turns it into a function of the network and its outputs, which passes the outputs on.
    """

    def validate(self) -> None:
        super().validate()
        if self.output_file is None and self.forward_callback is None:
            raise SpecError("The task forward needs an output_file or a forward_callback")


class ClassifyConfig(OutputsConfig, task="classify", builds="runtime.tasks.classify:run"):
    """Writes the best label of each frame: as a Python dict if the name ends in .py or .py.gz, else as text."""

    output_file: File


class AnalyzeConfig(OutputsConfig, task="analyze", builds="runtime.tasks.analyze:run"):
    """Frame error, confusion matrix, and statistics of parameters and activations."""

    target: str = "classes"
    """The stream that holds the true labels."""
    blank_index: int = -1
    """Labels that are fewer than the frames are aligned to them by CTC, with this class as the blank."""
    output_file: File | None = None
    """Gets all of it as JSON. `confusion_matrix[true][best]` counts frames, and leaves zeros out."""


class PriorConfig(OutputsConfig, task="compute_priors", builds="runtime.tasks.compute_priors:run"):
    """Averages a CTC model's posteriors over the frames of a corpus."""

    output_file: File
    """Gets the log-probabilities as text; beside it go the same as .xml and a plot as .png."""
