"""Forced alignment: the best path through each utterance's transcript, as frame classes and as word times."""

import dataclasses
import itertools
import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.datasets import AudioDataset
from runtime.data.speakers import speakers_of
from runtime.data.statistics import with_statistics
from runtime.errors import DataError, MeropeError, abridged
from runtime.formats.atomic import write_text
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.hdf import INPUTS, write_hdf
from runtime.formats.nist import TimedWord, framed_word, write_ctm
from runtime.kernels import backend_for
from runtime.longform.transcribing import warn_of_long_audio
from runtime.models.base import Model
from runtime.specs.configs.alignment import AlignConfig
from runtime.tasks._align_in_pieces import Piece, cut_into_pieces
from runtime.tasks._setup import all_batches, note_provenance, start_inference
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_Classes = dict[str, np.ndarray]  # by tag, the class of each frame
_Words = dict[str, list[TimedWord]]


def run(config: AlignConfig) -> None:
    model, tokenizer, device = start_inference(config)
    if not model.sample_rate:
        raise MeropeError(f"Forced alignment needs a model of audio, which {type(model.unwrapped()).__name__} is not")
    note_provenance(config, kernels={"viterbi": backend_for("viterbi", device)})
    corpus = Corpus(config.forward_data)
    utterances = {utterance.tag: utterance for utterance in corpus}
    if config.windows is None:
        warn_of_long_audio(corpus.durations, model.trained_seconds, "Give the alignment windows=Windows().")
        frame_classes, words = _align(config, corpus, model, tokenizer, device)
    else:
        pieces = list(cut_into_pieces(corpus, model, tokenizer, device, config.windows))
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(file := Path(folder, "pieces.jsonl"), (piece.utterance for piece in pieces))
            of_pieces = _align(config, Corpus(file), model, tokenizer, device)
        frame_classes, words = _join(pieces, *of_pieces, utterances, model)

    aligned, unaligned = [tag for tag in utterances if tag in words], [tag for tag in utterances if tag not in words]
    if not aligned:
        raise DataError(
            f"No utterance of {config.forward_data} has enough frames for its transcript. "
            "Check that the transcripts are of this audio, or use a model with less subsampling or fewer states."
        )
    if unaligned:
        log.warning("%d utterances are too short for their text, and left out: %s", len(unaligned), abridged(unaligned))
    write_hdf(config.output_file, ((tag, {INPUTS: frame_classes[tag]}) for tag in aligned), {INPUTS: model.class_names})
    write_ctm(config.word_times_file, (word for tag in aligned for word in words[tag]))
    write_text(config.unaligned_file, "".join(f"{tag}\n" for tag in unaligned))
    log.info("Aligned %d utterances, in frames of %g ms", len(aligned), 1000 * model.frame_seconds)


def _align(
    config: AlignConfig, corpus: Corpus, model: Model, tokenizer: Tokenizer, device: torch.device
) -> tuple[_Classes, _Words]:
    assert model.sample_rate is not None
    utterances = {utterance.tag: utterance for utterance in corpus}
    frame_classes: _Classes = {}
    words: _Words = {}
    dataset = with_statistics(model, AudioDataset(corpus, model.sample_rate, tokenizer))
    for batch in all_batches(config, dataset, device):
        for tag, labels, classes, positions in _aligned_utterances(model, batch):
            frame_classes[tag] = classes.astype(np.int32)
            if tokenizer.phones is None:
                spans = tokenizer.word_spans(labels)
            else:  # positions count words
                spans = [(word, index, index + 1) for index, word in enumerate(utterances[tag].text.split())]
            words[tag] = list(_word_times(utterances[tag], spans, positions, model.frame_seconds))
    return frame_classes, words


def _join(
    pieces: list[Piece], classes: _Classes, words: _Words, utterances: dict[str, Utterance], model: Model
) -> tuple[_Classes, _Words]:
    """Frames that no piece covers get the last class, which is the blank or silence."""
    joined_classes: _Classes = {}
    joined_words: _Words = {}
    for utterance, source, first_frame, written in pieces:
        if utterance.tag not in classes:
            log.warning("%s: too little time at %.1f s, and left out: %s", source, utterance.start, utterance.text)
            continue
        own = classes[utterance.tag]
        if utterance.duration == utterances[source].duration:
            joined_classes[source] = own
        else:
            if source not in joined_classes:
                frames = math.ceil(utterances[source].duration / model.frame_seconds)
                joined_classes[source] = np.full(frames, len(model.class_names) - 1, np.int32)
            place = joined_classes[source][first_frame : first_frame + len(own)]
            place[:] = own[: len(place)]
        joined_words.setdefault(source, []).extend(_as_written(words[utterance.tag], written))
    return joined_classes, joined_words


def _as_written(timed: list[TimedWord], written: list[tuple[str, int]]) -> Iterator[TimedWord]:
    if len(timed) != sum(count for _, count in written):  # the vocabulary finds other words in them
        yield from timed
        return
    remaining = iter(timed)
    for word, count in written:
        parts = list(itertools.islice(remaining, count))
        yield dataclasses.replace(parts[0], word=word, duration=parts[-1].start + parts[-1].duration - parts[0].start)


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
