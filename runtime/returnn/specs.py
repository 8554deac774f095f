"""What configs for RETURNN and MiniReturnn are translated into. No job takes these, and no file records them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from runtime.specs import Newbob, Optimizer
from runtime.specs._types import Count, File, Positive, PositiveInt
from runtime.specs.functions import ConfigModel
from runtime.specs.sources import Labels, Source


class ReturnnModel(ConfigModel, kind="returnn-model/1", builds="runtime.returnn.model:StandInModel"):
    """Its steps use the stand-ins."""

    needs_checkpoint: bool = True


class RfModel(ReturnnModel, kind="returnn-rf-model/1", builds="runtime.returnn.rf_model:RfModel"):
    """Its steps use an installed RETURNN's frontend."""

    their_extern_data: object
    their_outputs: object


class MiniModel(ReturnnModel, kind="returnn-mini-model/1", builds="runtime.returnn.mini_model:MiniModel"):
    refuses_non_finite_loss: bool = False
    """Even though the trainer would leave that update out, as it does one with such a gradient."""


class ReturnnOptimizer(Optimizer, kind="returnn-optimizer/1", builds="runtime.returnn.optimizers:their_optimizer"):
    """Any class, with their choice of the parameters that are decayed."""

    name: object
    options: Mapping[str, object]
    decays_all: bool


class PatientNewbob(Newbob, kind="returnn-newbob/1", builds="runtime.returnn.schedules:PatientNewbob"):
    min_epochs: Count
    """Each rate lasts at least so long."""
    full_rate: Positive | None
    """If given, the change of the loss is divided by the share of this that the epoch's rate was."""


class LmDataset(Source, kind="lm-dataset/1", builds="runtime.returnn.lm_dataset:open_lm"):
    """Serves each line's labels as "data", and with `add_delayed_seq_data` one place later as "delayed"."""

    corpus_file: object
    """A file, a list of files, or a function that gives them."""
    orth_vocab: Labels | None = None
    orth_symbols_file: File | None = None
    orth_symbols_map_file: File | None = None
    word_based: bool = False
    word_end_symbol: str | None = None
    seq_end_symbol: str | None = "[END]"
    unknown_symbol: str | None = "[UNKNOWN]"
    auto_replace_unknown_symbol: bool = False
    add_delayed_seq_data: bool = False
    delayed_seq_data_start_symbol: str = "[START]"
    skip_empty_lines: bool = True
    tag_prefix: str = "line-"


class Streamed(Source, kind="returnn-streamed/1", builds="runtime.returnn.streamed:open_streamed"):
    """Data that can only be read in order, an epoch at a time."""

    dataset: object
    """One of our sources, or what RETURNN makes a dataset of."""
    refusal: str = ""
    """If it needs RETURNN, why."""
    is_train: bool = False
    ordering: str = "default"
    partition_epoch: PositiveInt = 1
    seed: Count = 42
    """These three are for our sources. Theirs order themselves."""
    min_lengths: object = None
    max_lengths: object = None
    chunking: Mapping[str, object] = dataclasses.field(default_factory=dict)
    """The arguments of their ChunkingIterDataPipe."""
    batching: Callable[..., Any] | None = None
    """From the sequences and `train` to lists of sequences."""
