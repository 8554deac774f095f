"""RETURNN's OggZipDataset and MetaDataset."""

import copy
import dataclasses
import math
import os
from collections.abc import Mapping, Sequence

import numpy as np

from runtime.corpus.readers.entries import Problem, ReadOptions
from runtime.corpus.readers.ogg_zip import read_ogg_zip
from runtime.data.batch import INPUT, TARGET, Attributes
from runtime.data.datasets import Dataset
from runtime.data.sources import Needs, open_spec
from runtime.data.streams import Subset, TaggedDataset, selected
from runtime.errors import DataError, abridged, suggestion
from runtime.formats.audio import probe_audio, read_audio
from runtime.formats.corpus import Utterance, known_attributes
from runtime.formats.text import FilePath
from runtime.frontend.vocab import Vocab
from runtime.parts import call_with
from runtime.specs.sources import Labels, MetaDataset, OggZipDataset, RawAudio, Source


def open_ogg_zip(source: OggZipDataset, needs: Needs) -> TaggedDataset:
    rate = source.audio.sample_rate if source.audio else None
    if rate and needs.sample_rate and rate != needs.sample_rate:
        raise DataError(f"OggZipDataset has the sample_rate {rate}, but the model takes {needs.sample_rate}")
    labels = source.targets or (Labels(vocabulary=needs.vocabulary) if needs.vocabulary and needs.labelled else None)
    paths = source.path if isinstance(source.path, Sequence) and not isinstance(source.path, str) else [source.path]
    dataset = OggZipSequences(paths, source.audio, rate or needs.sample_rate, Vocab(labels) if labels else None)
    return selected(dataset, source)


def open_meta(source: MetaDataset, needs: Needs) -> TaggedDataset:
    parts = {name: _open_part(part, needs._replace(extern_data=None)) for name, part in source.datasets.items()}
    leader = source.seq_order_control_dataset or next(iter(source.data_map.values()))[0]
    parts[leader] = selected(parts[leader], source)
    return Joined(parts, source.data_map, leader)


def _open_part(source: Source, needs: Needs) -> TaggedDataset:
    if not isinstance(dataset := open_spec(source, needs), TaggedDataset):
        raise DataError(f"{type(source).__name__} cannot be part of a MetaDataset")
    return dataset


class OggZipSequences(TaggedDataset):
    def __init__(
        self, paths: Sequence[FilePath], audio: RawAudio | None, sample_rate: int | None, vocab: Vocab | None
    ) -> None:
        self.utterances = [utterance for path in paths for utterance in _read_archive(path)]
        self.audio, self.vocab = audio, vocab
        self._seeds: tuple[int, ...] = ()
        self.tags = [utterance.tag for utterance in self.utterances]
        self.num_classes = {TARGET: vocab.num_labels} if vocab else {}
        recording = next((utterance.audio for utterance in self.utterances if utterance.audio), None)
        if audio is not None and recording is None:
            raise DataError(f"{abridged(map(str, paths))} holds no audio. To read its text, set audio to None.")
        self.sample_rate = sample_rate or (probe_audio(recording).sample_rate if audio and recording else 0)
        self.lengths = self.stream_lengths(INPUT if audio else TARGET if vocab else "orth")

    def stream_lengths(self, key: str) -> np.ndarray:
        if key == INPUT:
            return np.array([round(each.duration * self.sample_rate) for each in self.utterances], np.int64)
        return np.array([len(self._text_streams(each)[key]) for each in self.utterances], np.int64)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        utterance = self.utterances[index]
        streams = self._text_streams(utterance)
        if self.audio is not None:
            whole = dataclasses.replace(utterance, duration=math.inf)  # the listed duration is rounded
            streams[INPUT] = _prepared(read_audio(whole, self.sample_rate), self.audio)
            if self.audio.pre_process is not None:
                random = np.random.RandomState([*self._seeds, index])
                given = {"audio": streams[INPUT], "sample_rate": self.sample_rate, "random_state": random}
                streams[INPUT] = np.asarray(call_with(self.audio.pre_process, **given), np.float32)
        return utterance.tag, streams

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        if self.audio is None or self.audio.pre_process is None:
            return self
        seeded = copy.copy(self)
        seeded._seeds = (seed, data_pass)
        return seeded

    def attributes(self, index: int) -> Attributes:
        return known_attributes(self.utterances[index])

    def text(self, index: int) -> str | None:
        return self.utterances[index].text

    def _text_streams(self, utterance: Utterance) -> dict[str, np.ndarray]:
        streams: dict[str, np.ndarray] = {"orth": np.frombuffer(utterance.text.encode(), np.uint8)}
        try:
            return streams | ({TARGET: np.array(self.vocab.get_seq(utterance.text), np.int64)} if self.vocab else {})
        except DataError as error:
            raise DataError(f"{utterance.tag}: {error}") from None


def _read_archive(path: FilePath) -> list[Utterance]:
    if not os.path.isfile(path):
        raise DataError(f"There is no file {path}")
    utterances = []
    for finding in read_ogg_zip(os.fspath(path), ReadOptions()):
        if isinstance(finding, Problem):
            raise DataError(str(finding))
        utterance = finding.utterance
        if utterance.audio and math.isinf(utterance.duration):
            utterance = dataclasses.replace(utterance, duration=probe_audio(utterance.audio).duration)
        utterances.append(utterance)
    return utterances


def _prepared(samples: np.ndarray, spec: RawAudio) -> np.ndarray:
    if spec.preemphasis:
        samples = np.concatenate([samples[:1], samples[1:] - spec.preemphasis * samples[:-1]])
    peak = np.abs(samples).max(initial=0)
    return samples / peak if spec.peak_normalization and peak else samples


class Joined(TaggedDataset):
    """The sequences of `parts[leader]`, with streams from any of the parts."""

    def __init__(self, parts: Mapping[str, TaggedDataset], streams: Mapping[str, tuple[str, str]], leader: str) -> None:
        self.streams, self.tags = streams, parts[leader].tags
        self.parts: dict[str, Dataset] = {
            name: Subset(parts[name], self._positions(name, parts[name])) for name, _ in streams.values()
        }
        for name, key in streams.values():
            if self.tags and key not in (present := self.parts[name].load(0)[1]):
                raise DataError(f"The dataset {name!r} has no key {key!r}. {suggestion(key, present)}")
        known = {key: self.parts[name].num_classes.get(inner) for key, (name, inner) in streams.items()}
        self.num_classes = {key: count for key, count in known.items() if count}
        self.lengths = np.max([part.lengths for part in self.parts.values()], axis=0)

    def _positions(self, name: str, part: TaggedDataset) -> np.ndarray:
        positions = {tag: position for position, tag in enumerate(part.tags)}
        if absent := [tag for tag in self.tags if tag not in positions]:
            raise DataError(f"The dataset {name!r} lacks {abridged(absent)}. Leave them out with seq_list_filter_file.")
        return np.array([positions[tag] for tag in self.tags], np.int64)

    def stream_lengths(self, key: str) -> np.ndarray:
        name, inner = self.streams[key]
        return self.parts[name].stream_lengths(inner)

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        parts = {name: part.for_pass(seed, data_pass) for name, part in self.parts.items()}
        if all(parts[name] is part for name, part in self.parts.items()):
            return self
        joined = copy.copy(self)
        joined.parts = parts
        return joined

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        loaded = {name: part.load(index)[1] for name, part in self.parts.items()}
        return self.tags[index], {key: loaded[name][inner] for key, (name, inner) in self.streams.items()}

    def attributes(self, index: int) -> Attributes:
        return {name: value for part in self.parts.values() for name, value in part.attributes(index).items()}

    def text(self, index: int) -> str | None:
        return self.parts[self.streams[TARGET][0]].text(index) if TARGET in self.streams else None
