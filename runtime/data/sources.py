"""From what a config names as data to a dataset in the form that its model takes."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from runtime.data.batch import INPUT, TARGET
from runtime.data.datasets import AudioDataset, Dataset, GeneratedDataset, open_dataset
from runtime.data.declared import Declared
from runtime.data.generated import fitting_streams
from runtime.data.streams import HdfSequences, Joined, OggZipSequences, Subset, TaggedDataset
from runtime.data.tokenizer import Tokenizer
from runtime.errors import DataError, abridged, suggestion
from runtime.formats.audio import probe_audio
from runtime.formats.corpus import Corpus, is_corpus
from runtime.formats.signatures import binary_format
from runtime.formats.text import FilePath, read_lines
from runtime.frontend import Dim, Tensor, batch_dim
from runtime.frontend.vocab import Vocab
from runtime.specs import Vocabulary
from runtime.specs.sources import Generated, HDFDataset, Labels, MetaDataset, OggZipDataset, RawAudio, Source

log = logging.getLogger(__name__)


class Needs(NamedTuple):
    """What a model asks of its data."""

    vocabulary: Vocabulary | None
    tokenizer: Tokenizer
    sample_rate: int | None = None
    extern_data: Mapping[str, Tensor] | None = None
    labelled: bool = True
    model: object = None

    @classmethod
    def of(cls, model: object, vocabulary: Vocabulary | None, tokenizer: Tokenizer, labelled: bool = True) -> Self:
        sample_rate, extern_data = getattr(model, "sample_rate", None), getattr(model, "extern_data", None)
        return cls(vocabulary, tokenizer, sample_rate, extern_data, labelled, model)


def open_source(source: FilePath | Source, needs: Needs) -> Dataset:
    """A file is an HDF file, an OggZip, a prepared corpus or text, as its content tells."""
    name = type(source).__name__ if isinstance(source, Source) else os.fspath(source)
    if isinstance(source, Generated):
        return generated_data(source.num_seqs, needs)
    dataset = _open_spec(source, needs) if isinstance(source, Source) else _open_file(source, needs)
    if not len(dataset):
        raise DataError(f"{name} holds no data")
    templates = needs.extern_data or (_audio_templates(needs) if isinstance(dataset, TaggedDataset) else None)
    return Declared(dataset, templates, needs.labelled, name) if templates else dataset


def generated_data(size: int, needs: Needs) -> Dataset:
    if needs.extern_data:
        return fitting_streams(size, needs.model, needs.labelled)
    return GeneratedDataset(size, len(needs.tokenizer), needs.sample_rate, needs.tokenizer)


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
        return _open_spec(HDFDataset(files=[path]), needs)
    if kind == "OggZip":
        return _open_spec(OggZipDataset(path=path, audio=RawAudio(peak_normalization=False)), needs)
    if not needs.sample_rate and INPUT in (needs.extern_data or ()):
        needs = needs._replace(sample_rate=native_rate(path))
    if needs.sample_rate and not (needs.labelled and needs.vocabulary):
        return AudioDataset(Corpus(path), needs.sample_rate)
    if needs.vocabulary is None:
        raise DataError(f"{path} is read as text, which needs a vocabulary")
    return open_dataset(path, needs, needs.tokenizer)


def native_rate(source: FilePath | Source) -> int | None:
    """If `source` is a prepared corpus, the sample rate of its first recording."""
    if isinstance(source, Source) or not is_corpus(source):
        return None
    corpus = Corpus(source)
    if not len(corpus) or (audio := corpus[0].audio) is None:
        raise DataError(f"{source} holds no audio")
    return probe_audio(audio).sample_rate


def _open_spec(source: Source, needs: Needs) -> TaggedDataset:
    dataset: TaggedDataset
    match source:
        case HDFDataset():
            dataset = HdfSequences(source.files, needs.extern_data)
        case OggZipDataset():
            dataset = _open_ogg_zip(source, needs)
        case MetaDataset():
            parts = {name: _open_spec(part, needs._replace(extern_data=None)) for name, part in source.datasets.items()}
            leader = source.seq_order_control_dataset or next(iter(source.data_map.values()))[0]
            parts[leader] = _chosen(parts[leader], source)
            return Joined(parts, source.data_map, leader)
        case _:
            raise DataError(f"{type(source).__name__} cannot be part of a MetaDataset")
    return _chosen(dataset, source)


def _open_ogg_zip(source: OggZipDataset, needs: Needs) -> TaggedDataset:
    rate = source.audio.sample_rate if source.audio else None
    if rate and needs.sample_rate and rate != needs.sample_rate:
        raise DataError(f"OggZipDataset has the sample_rate {rate}, but the model takes {needs.sample_rate}")
    labels = source.targets or (Labels(vocabulary=needs.vocabulary) if needs.vocabulary and needs.labelled else None)
    paths = source.path if isinstance(source.path, Sequence) and not isinstance(source.path, str) else [source.path]
    return OggZipSequences(paths, source.audio, rate or needs.sample_rate, Vocab(labels) if labels else None)


def _chosen(dataset: TaggedDataset, source: Source) -> TaggedDataset:
    if source.seq_list_filter_file is not None:
        dataset = _listed(dataset, source.seq_list_filter_file)
    if (size := source.fixed_random_subset) is not None:
        drawn = np.random.default_rng(source.fixed_random_subset_seed).permutation(len(dataset))
        dataset = Subset(dataset, np.sort(drawn[: int(min(size * len(dataset) if size < 1 else size, len(dataset)))]))
    return dataset


def _listed(dataset: TaggedDataset, file: FilePath) -> TaggedDataset:
    wanted = {line.strip() for line in read_lines(file)} - {""}
    if absent := wanted - set(dataset.tags):
        log.warning("%s lists sequences that the data lacks: %s", file, abridged(sorted(absent)))
    return Subset(dataset, np.flatnonzero([tag in wanted for tag in dataset.tags]))


def _audio_templates(needs: Needs) -> dict[str, Tensor] | None:
    """What a model of audio would declare, if it had `extern_data`."""
    if not needs.sample_rate:
        return None
    audio = Tensor(INPUT, [batch_dim, Dim(name="samples")], "float32")
    labels = Tensor(TARGET, [batch_dim, Dim(name="labels")], "int64", sparse_dim=Dim(len(needs.tokenizer)))
    return {INPUT: audio, TARGET: labels} if needs.labelled and needs.vocabulary else {INPUT: audio}
