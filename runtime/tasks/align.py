"""Forced alignment: the best path through each utterance's transcript, as frame classes and as word times."""

import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np

from runtime.data.batch import Batch
from runtime.data.datasets import AudioDataset
from runtime.data.speakers import speakers_of
from runtime.errors import DataError, MeropeError, abridged
from runtime.formats.atomic import write_text
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.hdf import INPUTS, write_hdf
from runtime.formats.nist import TimedWord, framed_word, write_ctm
from runtime.kernels import backend_for
from runtime.models.base import Model
from runtime.specs.configs.alignment import AlignConfig
from runtime.tasks._setup import all_batches, note_provenance, start_inference

log = logging.getLogger(__name__)


def run(config: AlignConfig) -> None:
    model, tokenizer, device = start_inference(config)
    if not model.sample_rate:
        raise MeropeError(f"Forced alignment needs a model of audio, which {type(model.unwrapped()).__name__} is not")
    note_provenance(config, kernels={"viterbi": backend_for("viterbi", device)})
    corpus = Corpus(config.forward_data)
    utterances = {utterance.tag: utterance for utterance in corpus}
    frame_classes: dict[str, np.ndarray] = {}
    words: dict[str, list[TimedWord]] = {}
    dataset = model.with_statistics(AudioDataset(corpus, model.sample_rate, tokenizer))
    for batch in all_batches(config, dataset, device):
        for tag, labels, classes, positions in _aligned_utterances(model, batch):
            frame_classes[tag] = classes.astype(np.int32)
            if tokenizer.phones is None:
                spans = tokenizer.word_spans(labels)
            else:  # positions count words
                spans = [(word, index, index + 1) for index, word in enumerate(utterances[tag].text.split())]
            words[tag] = list(_word_times(utterances[tag], spans, positions, model.frame_seconds))

    aligned, unaligned = [tag for tag in utterances if tag in words], [tag for tag in utterances if tag not in words]
    if not aligned:
        raise DataError(
            f"No utterance of {config.forward_data} has enough frames for its transcript. "
            "Use a model with less subsampling or fewer states."
        )
    if unaligned:
        log.warning("%d utterances are too short for their text, and left out: %s", len(unaligned), abridged(unaligned))
    write_hdf(config.output_file, ((tag, {INPUTS: frame_classes[tag]}) for tag in aligned), {INPUTS: model.class_names})
    write_ctm(config.word_times_file, (word for tag in aligned for word in words[tag]))
    write_text(config.unaligned_file, "".join(f"{tag}\n" for tag in unaligned))
    log.info("Aligned %d utterances, in frames of %g ms", len(aligned), 1000 * model.frame_seconds)


def _aligned_utterances(model: Model, batch: Batch) -> Iterator[tuple[str, list[int], np.ndarray, np.ndarray]]:
    """Of each utterance that has a path: its tag, its labels, and for each frame the class and the label's position."""
    with speakers_of(batch):
        alignment = model.align(batch)
    assert alignment.positions is not None
    classes, positions = alignment.labels.cpu().numpy(), alignment.positions.cpu().numpy()
    for b, (tag, score) in enumerate(zip(batch.tags, alignment.scores.tolist(), strict=True)):
        if math.isnan(score):
            raise MeropeError(
                f"The model's output for {tag} is NaN. Its training has diverged, or the audio holds NaN."
            )
        if score > -math.inf:
            real = classes[b] >= 0
            yield tag, batch.targets[b, : batch.target_lengths[b]].tolist(), classes[b, real], positions[b, real]


def _word_times(
    utterance: Utterance, spans: Sequence[tuple[str, int, int]], positions: np.ndarray, frame_seconds: float
) -> Iterator[TimedWord]:
    """A word lasts from the first frame of its labels to the last."""
    spelled = utterance.text.split()  # where the vocabulary has only its unknown label
    for index, (word, begin, end) in enumerate(spans):
        frames = np.flatnonzero((positions >= begin) & (positions < end))
        start, stop = frames[0] * frame_seconds, (frames[-1] + 1) * frame_seconds
        yield framed_word(utterance, spelled[index] if len(spelled) == len(spans) else word, start, stop)
