"""Cutting long recordings with running transcripts into utterances."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import torch
from rapidfuzz.distance import Levenshtein

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.deploy.transcriber import Transcriber
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.nist import TimedWord, framed_word, write_ctm
from runtime.longform.joining import letters
from runtime.longform.matching import Matching, Stretch
from runtime.models.building import load_trained_model
from runtime.specs import Search, TrainedModel, Windows
from runtime.tasks._in_windows import transcribe_corpus

_MARGIN_SECONDS = 0.5  # kept before the first word and after the last


def run(
    *,
    model: TrainedModel,
    corpus: Path,
    search: Search,
    max_seconds: float,
    max_mismatch: float,
    device: torch.device,
    out_corpus: Path,
    out_dropped: Path,
    out_summary: Path,
    out_word_times: Path,
) -> None:
    network, tokenizer = load_trained_model(model, device)
    transcriber, recordings = Transcriber(network, tokenizer, search), Corpus(corpus)
    windows = search.windows or Windows()
    word_times: list[TimedWord] = []

    def verdicts() -> Iterator[Verdict]:
        for recording, heard in transcribe_corpus(transcriber, network, recordings, range(len(recordings)), windows):
            words = recording.text.split()
            matching = Matching(words, [letters(word) for word in words], heard.words, heard.duration)
            for number, stretch in enumerate(_stretches(matching, max_seconds), 1):
                utterance = _utterance(recording, number, words, matching, stretch)
                if (reason := _fault(utterance, stretch, max_seconds, max_mismatch)) is None:
                    yield utterance
                else:
                    recognized = " ".join(word.text for word in matching.heard_words(stretch))
                    details = {"start": utterance.start, "mismatch": utterance.attributes["mismatch"]}
                    yield Dropped(utterance, reason, details | {"recognized": recognized})
                if stretch.agrees:
                    word_times.extend(
                        framed_word(recording, words[at], *matching.word_times(at)) for at in stretch.words
                    )

    write_outcome(verdicts(), out_corpus, out_dropped, out_summary)
    write_ctm(out_word_times, word_times)


def _stretches(matching: Matching, max_seconds: float) -> Iterator[Stretch]:
    for passage in matching.passages:
        yield from matching.split(passage, max_seconds, _MARGIN_SECONDS) if passage.agrees else [passage]


def _utterance(recording: Utterance, number: int, words: list[str], matching: Matching, stretch: Stretch) -> Utterance:
    start, end = (round(seconds, 3) for seconds in matching.times(stretch, _MARGIN_SECONDS))
    mismatch = Levenshtein.normalized_distance(matching.written_letters(stretch), matching.heard_letters(stretch))
    return dataclasses.replace(
        recording,
        tag=f"{recording.tag}-{number:04}",
        recording=recording.recording or recording.tag,
        text=" ".join(words[stretch.words.start : stretch.words.stop]),
        start=recording.start + start,
        duration=round(end - start, 3),
        attributes={**recording.attributes, "mismatch": round(mismatch, 3)},
    )


def _fault(utterance: Utterance, stretch: Stretch, max_seconds: float, max_mismatch: float) -> str | None:
    if not stretch.words:
        return "not in the transcript"
    if not stretch.letters:
        return "not heard"
    if not stretch.agrees:
        return "other words were heard"
    if utterance.attributes["mismatch"] > max_mismatch:
        return "max_mismatch"
    if len(stretch.words) < 3 and utterance.attributes["mismatch"] > 0:
        return "too few words to be sure"
    return "max_seconds" if utterance.duration > max_seconds + 0.001 else None
