"""Transcribing utterances of a corpus window by window."""

import itertools
from collections.abc import Iterable, Iterator

from runtime.data.datasets import AudioDataset
from runtime.data.speakers import one_speaker, statistics_in
from runtime.data.statistics import with_statistics
from runtime.formats.corpus import Corpus, Utterance
from runtime.longform.transcribing import PieceRecognizer, transcribe_utterances
from runtime.longform.transcript import Transcript
from runtime.models.base import Model
from runtime.specs import Windows


def transcribe_corpus(
    recognizer: PieceRecognizer, model: Model, corpus: Corpus, indices: Iterable[int], windows: Windows
) -> Iterator[tuple[Utterance, Transcript]]:
    """Where `model` normalises by speaker, only the windows of one speaker share a batch."""
    dataset = with_statistics(model, AudioDataset(corpus, recognizer.sample_rate))
    for statistics, run in itertools.groupby(indices, lambda index: statistics_in(dataset.attributes(index))):
        with one_speaker(statistics):
            yield from transcribe_utterances(recognizer, [corpus[index] for index in run], windows)
