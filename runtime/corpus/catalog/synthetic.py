"""The synthetic corpus: sentences of the toy grammar, spoken by random voices in noise."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from runtime.corpus.catalog import grammar
from runtime.corpus.catalog.synthesiser import RATE, Voice, add_noise, speak
from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance
from runtime.formats.nist import TimedWord, timed_word

_SNR_SPREAD = 8.0  # decibels either way
_VOICES, _SPEECH, _TEXT = range(3)  # streams of random numbers that stay apart under one seed


def synthesize_utterance(
    index: int, folder: Path, *, seed: int, speakers: int, snr: float, word_lists: float
) -> tuple[Utterance, list[TimedWord]]:
    """Write the audio of one utterance into `folder`. It does not depend on the others."""
    speaker_index = index % speakers
    speaker = f"voice{seed}.{speaker_index:03d}"
    voice = Voice.draw(np.random.default_rng([_VOICES, seed, speaker_index]))

    rng = np.random.default_rng([_SPEECH, seed, index])
    words = grammar.draw_word_list(rng) if rng.uniform() < word_lists else grammar.draw_sentence(rng)
    clean, spans = speak([grammar.PRONUNCIATIONS[word] for word in words], voice, rng)
    samples = add_noise(clean, snr + rng.uniform(-_SNR_SPREAD, _SNR_SPREAD), rng)
    samples *= rng.uniform(0.3, 0.9) / np.abs(samples).max()

    tag = f"{speaker}-{index:06d}"
    audio = folder / f"{tag}.wav"
    write_audio(audio, samples, RATE)
    utterance = Utterance(
        tag=tag, text=" ".join(words), audio=str(audio), duration=len(samples) / RATE, speaker=speaker
    )
    return utterance, [timed_word(utterance, word, *span) for word, span in zip(words, spans, strict=True)]


def draw_text(sentences: int, seed: int) -> Iterator[str]:
    rng = np.random.default_rng([_TEXT, seed])
    for _ in range(sentences):
        yield " ".join(grammar.draw_sentence(rng))
