"""The datasets that RETURNN's dataset dicts describe."""

import dataclasses
import math
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from runtime.data.batch import INPUT, TARGET, Attributes
from runtime.data.datasets import Dataset, utterance_attributes
from runtime.errors import DataError, abridged, suggestion
from runtime.formats.audio import probe_audio, read_audio
from runtime.formats.corpora.entries import Problem, ReadOptions
from runtime.formats.corpora.ogg_zip import read_ogg_zip
from runtime.formats.corpus import Utterance
from runtime.formats.hdf import HdfFile
from runtime.formats.text import FilePath
from runtime.frontend.vocab import Vocab
from runtime.specs.sources import RawAudio


class TaggedDataset(Dataset):
    """Its tags are known without reading any sequence, so that it can be filtered and joined."""

    tags: list[str]


class HdfSequences(TaggedDataset):
    """The streams of numbers in `files`, or only `keys` if it has them all. The longest stream sizes a batch."""

    def __init__(self, files: Sequence[FilePath], keys: Collection[str] | None = None) -> None:
        self.files = [HdfFile(file) for file in files]
        first, *others = self.files
        for other in others:
            if _layout(other) != _layout(first):
                raise DataError(f"{first.path} holds {_layout(first)}, but {other.path} holds {_layout(other)}")
        numeric = [key for key, stream in first.streams.items() if stream.dtype != "string"]
        self.keys = list(keys) if keys and set(keys) <= set(numeric) else numeric
        if not self.keys:
            raise DataError(f"{first.path} holds no stream of numbers")
        indices = [key for key in self.keys if not first.streams[key].shape and "int" in first.streams[key].dtype]
        self.num_classes = {key: max(file.streams[key].dim for file in self.files) for key in indices}
        self.tags = [tag for file in self.files for tag in file.tags]
        self.starts = np.cumsum([0, *map(len, self.files)])
        self.lengths = np.max([self.stream_lengths(key) for key in self.keys], axis=0)

    def stream_lengths(self, key: str) -> np.ndarray:
        return np.concatenate([file.lengths[key] for file in self.files])

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        number = int(np.searchsorted(self.starts, index, side="right")) - 1
        streams = self.files[number][index - int(self.starts[number])]
        return self.tags[index], {
            key: streams[key].astype(np.int64) if key in self.num_classes else streams[key] for key in self.keys
        }

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return HdfSequences, ([file.path for file in self.files], self.keys)


def _layout(file: HdfFile) -> dict[str, list[int]]:
    return {key: list(stream.shape) for key, stream in file.streams.items()}


class OggZipSequences(TaggedDataset):
    def __init__(
        self, paths: Sequence[FilePath], audio: RawAudio | None, sample_rate: int | None, vocab: Vocab | None
    ) -> None:
        self.utterances = [utterance for path in paths for utterance in _read_archive(path)]
        self.audio, self.vocab = audio, vocab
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
        return utterance.tag, streams

    def attributes(self, index: int) -> Attributes:
        return utterance_attributes(self.utterances[index])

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
        self.parts = {name: Subset(parts[name], self._positions(name, parts[name])) for name, _ in streams.values()}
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

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        loaded = {name: part.load(index)[1] for name, part in self.parts.items()}
        return self.tags[index], {key: loaded[name][inner] for key, (name, inner) in self.streams.items()}

    def attributes(self, index: int) -> Attributes:
        return {name: value for part in self.parts.values() for name, value in part.attributes(index).items()}

    def text(self, index: int) -> str | None:
        return self.parts[self.streams[TARGET][0]].text(index) if TARGET in self.streams else None


class Subset(TaggedDataset):
    def __init__(self, source: Dataset, indices: np.ndarray) -> None:
        self.source, self.indices = source, indices
        self.lengths, self.num_classes = source.lengths[indices], source.num_classes
        if isinstance(source, TaggedDataset):
            self.tags = [source.tags[index] for index in indices]

    def stream_lengths(self, key: str) -> np.ndarray:
        return self.source.stream_lengths(key)[self.indices]

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        return self.source.load(int(self.indices[index]))

    def attributes(self, index: int) -> Attributes:
        return self.source.attributes(int(self.indices[index]))

    def text(self, index: int) -> str | None:
        return self.source.text(int(self.indices[index]))
