"""Data other than a prepared corpus or a text file. RETURNN's dataset dicts stand for these, hence their names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from runtime.errors import suggestion
from runtime.specs._base import Spec
from runtime.specs._types import Count, File, Fraction, Positive, PositiveInt, SpecError
from runtime.specs.vocabulary import Vocabulary


class Labels(Spec, kind="labels/1"):
    """A vocabulary, and what RETURNN's vocabulary dicts say besides."""

    vocabulary: Vocabulary
    bos_label: int | str | None = None
    eos_label: int | str | None = None
    seq_postfix: Sequence[Count] = ()
    """Indices that are appended to each sequence."""


class RawAudio(Spec, kind="raw-audio/1"):
    """How an OggZipDataset serves its samples: the "audio" dict of RETURNN."""

    features: Literal["raw"] = "raw"
    sample_rate: PositiveInt | None = None
    """By default the model's, or else that of the first recording."""
    peak_normalization: bool = True
    preemphasis: Fraction | None = None
    pre_process: Callable[..., Any] | None = None
    """From `audio`, `sample_rate` and `random_state` to other samples. Batches are planned by the listed durations."""


class Source(Spec):
    """The base of the datasets, with the options that select sequences."""

    seq_list_filter_file: File | None = None
    """Lists the tags to keep, one per line."""
    fixed_random_subset: Positive | None = None
    """Keep only so many of them, always the same. Below 1, it is their share."""
    fixed_random_subset_seed: Count = 42


class HDFDataset(Source, kind="hdf-dataset/1", builds="runtime.data.sources:open_hdf"):
    """The streams of numbers in RETURNN's HDF files, which must all have the same streams."""

    files: Sequence[File]

    def validate(self) -> None:
        if not self.files:
            raise SpecError("HDFDataset needs at least one file")


class OggZipDataset(Source, kind="ogg-zip-dataset/1", builds="runtime.returnn.datasets:open_ogg_zip"):
    """Serves "data" (samples), "classes" (labels) and "orth" (UTF-8 bytes)."""

    path: Sequence[File] | File
    audio: RawAudio | None = RawAudio()
    targets: Labels | None = None
    """By default, the config's `vocabulary`."""


class MetaDataset(Source, kind="meta-dataset/1", builds="runtime.returnn.datasets:open_meta"):
    """Streams of several datasets, joined by their tags."""

    datasets: Mapping[str, Source]
    data_map: Mapping[str, tuple[str, str]]
    """For each key, a dataset and its key there."""
    seq_order_control_dataset: str | None = None
    """The dataset that lists the sequences. By default, that of the first key."""

    def validate(self) -> None:
        if not self.data_map:
            raise SpecError("MetaDataset needs a data_map with at least one key")
        for name in [*(name for name, _ in self.data_map.values()), self.seq_order_control_dataset]:
            if name is not None and name not in self.datasets:
                raise SpecError(f"MetaDataset has no dataset {name!r}. {suggestion(name, self.datasets)}")


class Generated(Source, kind="generated/1", builds="runtime.data.sources:open_generated"):
    """Noise and random labels, in whatever form the model takes."""

    num_seqs: PositiveInt
