"""Impulse responses of random shoebox rooms, by pyroomacoustics' image method (Allen and Berkley, 1979)."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from runtime.extras import import_extra
from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance, write_corpus
from runtime.progress import with_progress

_SMALLEST, _LARGEST = (3, 3, 2.5), (15, 10, 6)  # metres
_WALL_METRES = 0.5  # the least distance from a wall, and between speaker and microphone
_MAX_REFLECTIONS = 100  # time and memory grow with the cube of this


def run(rooms: int, rt60: tuple[float, float], sample_rate: int, seed: int, out_corpus: Path) -> None:
    acoustics = import_extra("pyroomacoustics", "rooms")
    acoustics.constants.set("num_threads", 1)  # or the order of its sums would follow the machine

    def responses() -> Iterator[Utterance]:
        for number in with_progress(range(rooms), "rooms", rooms):
            rng = np.random.default_rng([seed, number])
            seconds = rng.uniform(*rt60)
            response = _simulate(acoustics, seconds, sample_rate, rng)
            file = out_corpus.parent / "audio" / f"room-{number}.wav"
            write_audio(file, 0.99 * response / np.abs(response).max(), sample_rate)
            duration, attributes = len(response) / sample_rate, {"rt60": round(seconds, 3)}
            yield Utterance(tag=file.stem, audio=str(file), duration=duration, attributes=attributes)

    write_corpus(out_corpus, responses())


def _simulate(acoustics: ModuleType, rt60: float, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    while True:
        size = rng.uniform(_SMALLEST, _LARGEST)
        speaker, microphone = rng.uniform(_WALL_METRES, size - _WALL_METRES, (2, 3))
        with contextlib.suppress(ValueError):  # no wall absorbs enough for so large a room
            absorption, reflections = acoustics.inverse_sabine(rt60, size)
            if reflections <= _MAX_REFLECTIONS and np.linalg.norm(speaker - microphone) > _WALL_METRES:
                break
    room = acoustics.ShoeBox(size, fs=sample_rate, materials=acoustics.Material(absorption), max_order=reflections)
    room.add_source(speaker)
    room.add_microphone(microphone)
    room.compute_rir()
    return room.rir[0][0][: round((rt60 + 0.1) * sample_rate)]
