"""Cutting a long utterance into pieces for forced alignment, by the labels that the model hears in it."""

import dataclasses
import functools
import itertools
import logging
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from runtime.data.batch import INPUT, collate
from runtime.formats.audio_decoder import Samples
from runtime.formats.corpus import Corpus, Utterance
from runtime.longform.joining import letters
from runtime.longform.matching import PASSAGE_LETTERS, Matching, Stretch
from runtime.longform.transcribing import window_seconds
from runtime.longform.transcript import Alternative, Recognition, Word
from runtime.models.base import Model
from runtime.specs import Normalization, Windows
from runtime.tasks._in_windows import transcribe_corpus
from runtime.text.normalization import Normalizer
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_MARGIN_SECONDS = 1.0
_MOST_IMBALANCE = 3  # a passage with so many times the letters on one side is not forced
_without_punctuation = Normalizer(Normalization(strip_punctuation=True))


class Piece(NamedTuple):
    utterance: Utterance  # its text is one that the vocabulary can spell
    source: str  # the tag of the utterance that it is cut from
    first_frame: int  # in there
    words: list[tuple[str, int]]  # each word as the transcript has it, and how many words of the text stand for it


def cut_into_pieces(
    corpus: Corpus, model: Model, tokenizer: Tokenizer, device: torch.device, windows: Windows
) -> Iterator[Piece]:
    listener = _Listener(model, tokenizer, device)
    window, whole = window_seconds(windows, listener)
    spell = functools.cache(functools.partial(_spellable, tokenizer=tokenizer))

    @functools.cache
    def key(word: str) -> str:
        if not spell(word):
            return "?" * len(letters(word))  # matches nothing, but takes its share of what is heard
        return letters("".join(tokenizer.spellings[label] for label in tokenizer.encode(spell(word))))

    def piece(source: Utterance, words: list[str], start: float, end: float) -> Piece:
        frame = round(start / model.frame_seconds)
        if unspellable := [word for word in words if letters(word) and not spell(word)]:
            log.warning("%s: the vocabulary cannot spell %s, so that is left out", source.tag, " ".join(unspellable))
        utterance = dataclasses.replace(
            source,
            tag=f"{source.tag}@{frame}",
            recording=source.recording or source.tag,
            text=" ".join(filter(None, map(spell, words))),
            start=source.start + frame * model.frame_seconds,
            duration=max(end - frame * model.frame_seconds, 0.0),
        )
        return Piece(utterance, source.tag, frame, [(word, len(spell(word).split())) for word in words if spell(word)])

    yield from (piece(each, each.text.split(), 0.0, each.duration) for each in corpus if each.duration <= whole)
    long_ones = [index for index, each in enumerate(corpus) if each.duration > whole]
    for source, heard in transcribe_corpus(listener, model, corpus, long_ones, windows):
        words = source.text.split()
        matching = Matching(words, [key(word) for word in words], heard.words, heard.duration)
        for passage in _passages_to_force(source, words, matching):
            for stretch in matching.split(passage, window, _MARGIN_SECONDS):
                yield piece(source, [words[at] for at in stretch.words], *matching.times(stretch, _MARGIN_SECONDS))


def _passages_to_force(source: Utterance, words: list[str], matching: Matching) -> Iterator[Stretch]:
    """All but those that one side clearly lacks: the model may just have misheard the rest."""

    def is_forced(passage: Stretch) -> bool:
        fewer, more = sorted([len(matching.written_letters(passage)), len(passage.letters)])
        return passage.agrees or (fewer > 0 and more < PASSAGE_LETTERS + _MOST_IMBALANCE * fewer)

    for forced, group in itertools.groupby(matching.passages, is_forced):
        passages = list(group)
        first, last = passages[0], passages[-1]
        joined = Stretch(range(first.words.start, last.words.stop), range(first.letters.start, last.letters.stop), True)
        if forced:
            yield joined
            continue
        start, end = (source.start + seconds for seconds in matching.times(joined, margin=0.0))
        if joined.words:
            text = " ".join(words[at] for at in joined.words)
            log.warning("%s: not heard at %.1f s, and left out: %s", source.tag, start, text)
        if len(joined.letters) >= PASSAGE_LETTERS:
            log.warning("%s: the transcript lacks what is said from %.1f to %.1f s", source.tag, start, end)


def _spellable(word: str, tokenizer: Tokenizer) -> str:
    """The word with as much of its case, punctuation and accents as the vocabulary has; or else nothing."""
    bare = " ".join(_without_punctuation(word.replace("’", "'")))
    plain = "".join(each for each in unicodedata.normalize("NFKD", bare) if not unicodedata.combining(each))
    for form in (word, bare, plain, plain.replace("'", "")):
        for cased in (form, form.lower(), form.upper()):
            if not tokenizer.unknown_symbols(cased):
                return cased
    return bare if tokenizer.unit == "word" and tokenizer.unknown_index is not None else ""


class _Listener:
    """A `PieceRecognizer` whose words are the likeliest labels of the frames. It needs no search."""

    max_seconds: float | None = None

    def __init__(self, model: Model, tokenizer: Tokenizer, device: torch.device) -> None:
        assert model.sample_rate is not None
        self._model, self._spellings, self._device = model, [*tokenizer.spellings, ""], device
        self.sample_rate, self.trained_seconds = model.sample_rate, model.trained_seconds

    def recognize(self, pieces: Sequence[Samples], timed: bool) -> list[Recognition]:
        return [self._hear(samples) for samples in pieces]

    def _hear(self, samples: Samples) -> Recognition:
        [labels], [length] = self._model.frame_labels(collate(["piece"], [{INPUT: samples}]).to(self._device))
        words, frame, seconds = [], 0, self._model.frame_seconds
        for label, run in itertools.groupby(labels[:length].tolist()):
            start, frame = frame, frame + len(list(run))
            if text := letters(self._spellings[label]):
                words.append(Word(text, start * seconds, frame * seconds, confidence=1.0))
        return Recognition([Alternative("", 0.0, {})], words)
