"""From what a config names as data to a dataset in the form that its model takes."""

import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from runtime.data.batch import INPUT, TARGET
from runtime.data.datasets import AudioDataset, Dataset, GeneratedDataset, open_dataset
from runtime.data.declared import Declared
from runtime.data.generated import fitting_streams
from runtime.data.statistics import with_statistics
from runtime.data.streams import HdfSequences, Subset, TaggedDataset, selected
from runtime.errors import DataError, suggestion
from runtime.formats.audio import probe_audio
from runtime.formats.corpus import Corpus, is_corpus
from runtime.formats.signatures import binary_format
from runtime.formats.text import FilePath
from runtime.frontend import Dim, Tensor, batch_dim
from runtime.parts import construct
from runtime.specs import Vocabulary
from runtime.specs.sources import Generated, HDFDataset, OggZipDataset, RawAudio, Source
from runtime.text.tokenizer import Tokenizer
from runtime.text.unknown_labels import UnknownLabels

if TYPE_CHECKING:
    from runtime.models.base import Model

log = logging.getLogger(__name__)
_SAMPLED_TRANSCRIPTS = 2000


class Needs(NamedTuple):
    """What a model asks of its data."""

    vocabulary: Vocabulary | None
    tokenizer: Tokenizer
    sample_rate: int | None = None
    extern_data: Mapping[str, Tensor] | None = None
    labelled: bool = True
    model: "Model | None" = None

    @classmethod
    def of(cls, model: "Model", vocabulary: Vocabulary | None, tokenizer: Tokenizer, labelled: bool = True) -> Self:
        return cls(vocabulary, tokenizer, model.sample_rate, model.extern_data, labelled, model)


def open_source(source: FilePath | Source, needs: Needs) -> Dataset:
    """A file is an HDF file, an OggZip, a prepared corpus or text, as its content tells."""
    name = type(source).__name__ if isinstance(source, Source) else os.fspath(source)
    if isinstance(source, Generated):
        return open_spec(source, needs)
    dataset = open_spec(source, needs) if isinstance(source, Source) else _open_file(source, needs)
    if not len(dataset):
        raise DataError(f"{name} holds no data")
    templates = needs.extern_data or (_audio_templates(needs) if isinstance(dataset, TaggedDataset) else None)
    if templates:
        dataset = Declared(dataset, templates, needs.labelled, name)
    return dataset if needs.model is None else with_statistics(needs.model, dataset)


def generated_data(size: int, needs: Needs) -> Dataset:
    if needs.model is not None and needs.extern_data:
        return fitting_streams(size, needs.model, needs.labelled)
    if not needs.sample_rate and not len(needs.tokenizer):
        raise DataError(
            "No data can be generated for this model: it has no extern_data and no vocabulary, and no dataset that "
            "Merope reads itself tells its inputs. Try it on the real data: ++dry_run True ++num_epochs 1"
        )
    return GeneratedDataset(size, len(needs.tokenizer), needs.sample_rate, needs.tokenizer)


def report_unknown_labels(dataset: Dataset, tokenizer: Tokenizer, name: str, refuse: bool) -> None:
    """Judged by a sample, so that a start takes no longer with more data."""
    if tokenizer.unknown_index is None:  # an unknown symbol is then an error anyway
        return
    labels = UnknownLabels(tokenizer)
    for index in np.linspace(0, len(dataset) - 1, min(len(dataset), _SAMPLED_TRANSCRIPTS), dtype=int).tolist():
        labels.add(dataset.text(index) or "")
    labels.report(name, refuse)


def within_lengths(dataset: Dataset, least: int | Mapping[str, int], most: int | Mapping[str, int]) -> Dataset:
    """The sequences within the limits. A limit is for the longest stream, or one for each key. 0 is no limit."""
    kept = np.ones(len(dataset), bool)
    for limits, allows in ((least, np.greater_equal), (most, np.less_equal)):
        if not isinstance(limits, Mapping):
            kept &= allows(dataset.lengths, limits) | (limits == 0)
            continue
        for key, limit in limits.items():
            if key not in (present := dataset.load(0)[1]):
                raise DataError(f"A length limit is set for {key!r}, which the data lacks. {suggestion(key, present)}")
            kept &= allows(dataset.stream_lengths(key), limit) | (limit == 0)
    if kept.all():
        return dataset
    if not kept.any():
        raise DataError("min_seq_length and max_seq_length leave no sequence. Audio is measured in samples.")
    log.info("The length limits leave out %d of %d sequences", (~kept).sum(), len(kept))
    return Subset(dataset, np.flatnonzero(kept))


def _open_file(path: FilePath, needs: Needs) -> Dataset:
    kind = binary_format(path)
    if kind == "HDF":
        return open_spec(HDFDataset(files=[path]), needs)
    if kind == "OggZip":
        return open_spec(OggZipDataset(path=path, audio=RawAudio(peak_normalization=False)), needs)
    if not needs.sample_rate and INPUT in (needs.extern_data or ()):
        needs = needs._replace(sample_rate=native_rate(path))
    if needs.sample_rate and not (needs.labelled and needs.vocabulary):
        return AudioDataset(Corpus(path), needs.sample_rate)
    if needs.vocabulary is None:
        raise DataError(f"{path} is read as text, which needs a vocabulary")
    return open_dataset(path, needs.sample_rate, needs.tokenizer)


def native_rate(source: FilePath | Source) -> int | None:
    """If `source` is a prepared corpus, the sample rate of its first recording."""
    if isinstance(source, Source) or not is_corpus(source):
        return None
    corpus = Corpus(source)
    if not len(corpus) or (audio := corpus[0].audio) is None:
        raise DataError(f"{source} holds no audio")
    return probe_audio(audio).sample_rate


def open_spec(source: Source, needs: Needs) -> Dataset:
    """A source's spec builds a function of `(spec, needs)`."""
    return construct(source, {"needs": needs}, {})


def open_hdf(source: HDFDataset, needs: Needs) -> TaggedDataset:
    return selected(HdfSequences(source.files, needs.extern_data), source)


def open_generated(source: Generated, needs: Needs) -> Dataset:
    return generated_data(source.num_seqs, needs)


def _audio_templates(needs: Needs) -> dict[str, Tensor] | None:
    """What a model of audio would declare, if it had `extern_data`."""
    if not needs.sample_rate:
        return None
    audio = Tensor(INPUT, [batch_dim, Dim(name="samples")], "float32")
    labels = Tensor(TARGET, [batch_dim, Dim(name="labels")], "int64", sparse_dim=Dim(len(needs.tokenizer)))
    return {INPUT: audio, TARGET: labels} if needs.labelled and needs.vocabulary else {INPUT: audio}
