"""Datasets: sequences of arrays whose lengths are known before they are read."""

import abc
import functools
import io
import os
from collections.abc import Mapping

import numpy as np

from runtime.data.batch import INPUT, TARGET, WORDS, Attributes
from runtime.errors import DataError
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus, Utterance, known_attributes
from runtime.formats.tokenized_text import TokenizedText, is_tokenized, map_tokenized, write_tokenized
from runtime.text.tokenizer import Tokenizer
from runtime.text.tokenizing import tokenize


class Dataset(abc.ABC):
    """Sequences that are loaded by their index, and whose lengths are known without loading them."""

    lengths: np.ndarray
    """What batches are budgeted by: samples of audio, labels of text, or frames."""
    num_classes: Mapping[str, int] = {}
    """For the streams of indices, as far as the data tells."""
    batches: list[np.ndarray] | None = None
    """If the data comes in batches already, their indices. A training then takes them as they are."""

    def __len__(self) -> int:
        return len(self.lengths)

    @abc.abstractmethod
    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        """The sequence's tag and its streams."""

    def attributes(self, index: int) -> Attributes:
        """What is known of the sequence without reading it."""
        return {}

    def text(self, index: int) -> str | None:
        """What its labels spell, if that is known."""
        return None

    def stream_lengths(self, key: str) -> np.ndarray:
        """The lengths of one of the streams."""
        return self.lengths

    def for_pass(self, seed: int, data_pass: int) -> "Dataset":
        """The sequences that one pass of a training goes through."""
        return self


class DatasetWrapper(Dataset):
    """The sequences of `source`, one for one. A subclass overrides what it changes."""

    def __init__(self, source: Dataset) -> None:
        self.source, self.lengths, self.num_classes = source, source.lengths, source.num_classes

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        return self.source.load(index)

    def attributes(self, index: int) -> Attributes:
        return self.source.attributes(index)

    def text(self, index: int) -> str | None:
        return self.source.text(index)


class AudioDataset(Dataset):
    """The audio of a corpus at `sample_rate` and, given a tokenizer, its labels."""

    def __init__(self, corpus: Corpus, sample_rate: int, tokenizer: Tokenizer | None = None) -> None:
        self.corpus, self.sample_rate, self.tokenizer = corpus, sample_rate, tokenizer
        self.lengths = np.round(np.asarray(corpus.durations, np.float64) * sample_rate).astype(np.int64)

    def stream_lengths(self, key: str) -> np.ndarray:
        if key == INPUT or self.tokenizer is None:
            return self.lengths
        return np.array([len(self.tokenizer.split(utterance.text)) for utterance in self.corpus])

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        utterance = _recent_utterance(self.corpus, index)
        streams = {INPUT: read_audio(utterance, self.sample_rate)}
        if self.tokenizer is not None:
            streams[TARGET] = _encode(self.tokenizer, utterance.text, utterance.tag)
            if self.tokenizer.phones is not None:
                streams[WORDS] = np.array(self.tokenizer.phones.word_indices(utterance.text), np.int64)
        return utterance.tag, streams

    def attributes(self, index: int) -> Attributes:
        return known_attributes(_recent_utterance(self.corpus, index))

    def text(self, index: int) -> str | None:
        return _recent_utterance(self.corpus, index).text


@functools.lru_cache(maxsize=16)  # each transform asks for the text and the attributes again
def _recent_utterance(corpus: Corpus, index: int) -> Utterance:
    return corpus[index]


class TextDataset(Dataset):
    """The labels of each line that is not empty. A file that TokenizeText has written is mapped, and not read."""

    def __init__(self, path: str | os.PathLike[str], tokenizer: Tokenizer) -> None:
        if is_tokenized(path):
            self.sentences = map_tokenized(path)
        else:
            write_tokenized(memory := io.BytesIO(), tokenize(path, tokenizer), len(tokenizer), tokenizer.fingerprint)
            self.sentences = TokenizedText(np.frombuffer(memory.getvalue(), np.uint8), path)
        if self.sentences.fingerprint != tokenizer.fingerprint:
            raise DataError(f"{path} was tokenised with another vocabulary. Give TokenizeText that of the model.")
        self.lengths, self.tokenizer = self.sentences.lengths, tokenizer

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        return f"line-{self.sentences.line_numbers[index]}", {TARGET: self.sentences[index].astype(np.int64)}

    def text(self, index: int) -> str | None:
        return self.tokenizer.decode(self.sentences[index].tolist())


class GeneratedDataset(Dataset):
    """Noise and random labels, to try a model without any data. Without a sample rate, labels only."""

    def __init__(self, size: int, num_labels: int, sample_rate: int | None, tokenizer: Tokenizer | None = None) -> None:
        self.num_labels, self.sample_rate, self.tokenizer = num_labels, sample_rate, tokenizer
        self.label_counts = 4 - np.arange(size) % 3
        self.lengths = self.label_counts * sample_rate // 4 if sample_rate else self.label_counts + 1

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        rng = np.random.default_rng(index)
        streams: dict[str, np.ndarray] = {TARGET: rng.integers(self.num_labels, size=self.label_counts[index])}
        if self.sample_rate:
            streams[INPUT] = rng.normal(scale=0.1, size=self.lengths[index]).astype(np.float32)
        return f"generated-{index}", streams

    def attributes(self, index: int) -> Attributes:
        return generated_attributes(index)

    def text(self, index: int) -> str | None:
        return self.tokenizer.decode(self.load(index)[1][TARGET].tolist()) if self.tokenizer else None


def generated_attributes(index: int) -> Attributes:
    return {"speaker": f"speaker-{index % 2}", "recording": f"recording-{index}"}


def open_dataset(path: str | os.PathLike[str], sample_rate: int | None, tokenizer: Tokenizer) -> Dataset:
    """The labelled data in `path`: a corpus if there is a `sample_rate`, and otherwise text."""
    dataset = AudioDataset(Corpus(path), sample_rate, tokenizer) if sample_rate else TextDataset(path, tokenizer)
    if not len(dataset):
        raise DataError(f"{path} holds no data")
    return dataset


def _encode(tokenizer: Tokenizer, text: str, where: str) -> np.ndarray:
    try:
        return np.array(tokenizer.encode(text), np.int64)
    except DataError as error:
        raise DataError(f"{where}: {error}") from None
