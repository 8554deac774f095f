"""Connected digits, joined from the Free Spoken Digit Dataset (Zohar Jackson and contributors, CC BY-SA 4.0)."""

import hashlib
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from runtime.corpus.catalog.download import local_copy, unpacked
from runtime.errors import DataError
from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance

URL = "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags/v1.0.10.tar.gz"
SETTING = "FSDD_PATH"
# Over each recording's file name and bytes, in order of names. Archives of the same recordings differ.
CONTENT_SHA256 = "45a9b976ba3397a2fd5c70a9f2e43c34f442a3a6be47392ecfc41174b678f37e"
RATE = 8000
TEST_PASSES = 5

_TAKES = {"train": range(8, 50), "dev": range(5, 8), "test": range(5)}  # the dataset's own test set is takes 0 to 4
_MAX_DIGITS = 7
_MAX_GAP_SAMPLES = RATE // 10
_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_FILE_NAME = re.compile(r"\d_[a-z]+_\d+\.wav")


@dataclass(frozen=True)
class Recording:
    """One spoken digit."""

    word: str
    speaker: str
    take: int
    samples: np.ndarray  # int16


def load_recordings(source: Path | None, download_folder: Path) -> list[Recording]:
    """The verified recordings from a folder or an archive, or else from the dataset's repository."""
    with local_copy(source, URL, download_folder, setting=SETTING) as copy, unpacked(copy) as folder:
        files = {file.name: file for file in folder.rglob("*.wav") if _FILE_NAME.fullmatch(file.name)}
        ordered = [files[name] for name in sorted(files)]
        _verify(ordered, source or URL)
        return [_read(file) for file in ordered]


def digit_strings(recordings: Sequence[Recording], part: str, passes: int, folder: Path) -> Iterator[Utterance]:
    """Write the audio of "train", "dev" or "test" into `folder`. A pass uses each of the part's recordings once.

    Each pass has a seed of its own, so more passes add strings and change none.
    """
    for number, speaker in itertools.product(range(passes), sorted({each.speaker for each in recordings})):
        rng = random.Random(f"{part}-{speaker}-{number}")
        own = [each for each in recordings if each.speaker == speaker and each.take in _TAKES[part]]
        for index, string in enumerate(_deal(own, rng)):
            tag = f"{speaker}-{part}-{number:02d}-{index:03d}"
            samples, audio = _join(string, rng), folder / f"{tag}.wav"
            write_audio(audio, samples, RATE)
            text = " ".join(recording.word for recording in string)
            yield Utterance(tag=tag, text=text, audio=str(audio), duration=len(samples) / RATE, speaker=speaker)


def _verify(files: Sequence[Path], source: Path | str) -> None:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.name.encode() + file.read_bytes())
    if digest.hexdigest() != CONTENT_SHA256:
        raise DataError(
            f"{source} is not version 1.0.10 of the Free Spoken Digit Dataset: its {len(files):,} recordings do not "
            f"have the checksum of that version's 3,000. Fetch {URL} and name it in the setting {SETTING}."
        )


def _read(file: Path) -> Recording:
    digit, speaker, take = file.stem.split("_")
    return Recording(_WORDS[int(digit)], speaker, int(take), soundfile.read(file, dtype="int16")[0])


def _deal(recordings: Sequence[Recording], rng: random.Random) -> Iterator[list[Recording]]:
    """Only `rng.random` is used here and in `_join`: Python promises that its numbers never change."""
    deck = sorted(recordings, key=lambda _: rng.random())
    while deck:
        length = 1 + int(rng.random() * _MAX_DIGITS)
        yield deck[:length]
        del deck[:length]


def _join(string: Sequence[Recording], rng: random.Random) -> np.ndarray:
    pieces = [string[0].samples]
    for recording in string[1:]:
        pieces += [np.zeros(round(rng.random() * _MAX_GAP_SAMPLES), np.int16), recording.samples]
    return np.concatenate(pieces)
