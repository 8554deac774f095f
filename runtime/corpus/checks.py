"""Checking the entries of a corpus against their audio files and a vocabulary."""

import functools
import hashlib
import math
import os
import subprocess
import unicodedata

from runtime.corpus.readers.entries import Entry, Finding, Problem
from runtime.corpus.transcript_checks import why_not_words
from runtime.errors import DataError, abridged
from runtime.formats.atomic import atomic_path
from runtime.formats.audio import MAX_UTTERANCE_SAMPLES, AudioInfo, check_samples, probe_audio
from runtime.formats.audio_members import file_of
from runtime.text.tokenizer import Tokenizer

Fault = tuple[str, str]  # the kind and the cause of a problem

UNKNOWN_TIMES = "unknown times"

# By how much listed times may overshoot the audio. Tools differ on a codec's delay and padding, and people round.
SEGMENT_TOLERANCE = 0.25  # seconds
FILE_TOLERANCE = 0.5  # seconds, for a stretch from the start of its file
FILE_TOLERANCE_SHARE = 0.005  # for long files, whose length some tools estimate from the bit rate

_CUT_TOLERANCE = 0.15  # seconds by which audio that is already cut may differ from its times


class Checker:
    """Turns a listed entry into one with its true duration, or into all that is wrong with it."""

    def __init__(
        self,
        *,
        tokenizer: Tokenizer | None = None,
        keep_empty: bool = False,
        command_folder: str | None = None,
        decoded_folder: str | None = None,
    ) -> None:
        """Commands, which come only where the user allowed them, run in one folder and print into the other."""
        self._tokenizer = tokenizer
        self._keep_empty = keep_empty
        self._command_folder = command_folder
        self._decoded_folder = decoded_folder
        self._probe = functools.lru_cache(maxsize=1 << 14)(self._probe_anew)  # segments share their recording
        self._decode = functools.lru_cache(maxsize=1 << 14)(_decoding_fault)

    def check(self, finding: Finding) -> list[Finding]:
        if isinstance(finding, Problem):
            return [finding]
        measured = self.measure(finding)
        if isinstance(measured, Entry) and measured.utterance.audio is not None:
            measured = self._decode(measured.utterance.audio) or measured
        faults = self._text_faults(measured if isinstance(measured, Entry) else finding) + (
            [] if isinstance(measured, Entry) else [measured]
        )
        problems: list[Finding] = [
            Problem(finding.place, kind, f"{finding.utterance.tag!r}: {cause}") for kind, cause in faults
        ]
        return [measured] if isinstance(measured, Entry) and not problems else problems

    def measure(self, entry: Entry) -> Entry | Fault:
        """The entry with the duration and the sample rate that its audio has."""
        utterance = entry.utterance
        if utterance.audio is None and entry.command is None:
            return entry.replace(duration=0.0) if math.isinf(utterance.duration) else entry
        audio, info = self._probe(utterance.audio, entry.command)
        if not isinstance(info, AudioInfo):
            return info
        if entry.stray_times and not _is_cut_to(entry.stray_times[1], info):
            return UNKNOWN_TIMES, f"its audio has {info.duration:.2f} s, and {entry.stray_times[0]}"
        to_the_end = entry.whole_file or math.isinf(utterance.duration)
        end = max(info.duration, utterance.start) if to_the_end else utterance.start + utterance.duration
        whole_tolerance = max(FILE_TOLERANCE, FILE_TOLERANCE_SHARE * info.duration)
        if end > info.duration + (SEGMENT_TOLERANCE if utterance.start else whole_tolerance):
            return "segment past the end", f"it lasts until {end:.2f} s, but {audio} ends at {info.duration:.2f} s"
        if (utterance.channel or 0) >= info.channels:
            return "missing channel", f"channels count from 0, and {audio} has no channel {utterance.channel}"
        duration = min(math.inf if to_the_end else utterance.duration, info.duration - utterance.start)
        if duration * info.sample_rate < 1:
            return "empty audio", f"its stretch of {audio} has no samples"
        if round(duration * info.sample_rate) * info.channels > MAX_UTTERANCE_SAMPLES:
            return "too long", f"it has more than {MAX_UTTERANCE_SAMPLES:,} samples. Cut it into segments"
        return Entry(entry.place, entry.replace(audio=audio, duration=duration).utterance, sample_rate=info.sample_rate)

    def _text_faults(self, entry: Entry) -> list[Fault]:
        text = entry.utterance.text
        if cause := why_not_words(entry):
            return [("transcript is not the words", f"{text!r:.60} {cause}")]
        if not text and not self._keep_empty:
            return [("empty transcript", "it has no words (keep_empty=True allows that)")]
        if self._tokenizer is not None and (unknown := self._tokenizer.unknown_symbols(text)):
            return [("unknown symbol", f"the vocabulary lacks {abridged(map(repr, dict.fromkeys(unknown)))}")]
        return []

    def _probe_anew(self, audio: str | None, command: str | None) -> tuple[str, AudioInfo | Fault]:
        try:
            audio = self._run(command) if command is not None else _spelled_as_on_disk(audio or "")
            if not os.path.isfile(file_of(audio)):
                return audio, ("missing audio", f"there is no file {file_of(audio)}")
            return audio, probe_audio(audio)
        except DataError as error:
            return "", ("unreadable audio", str(error))

    def _run(self, command: str) -> str:
        """The file that holds what `command` prints."""
        assert self._decoded_folder is not None
        path = os.path.join(self._decoded_folder, hashlib.sha256(os.fsencode(command)).hexdigest()[:24] + ".wav")
        if not os.path.exists(path):
            with atomic_path(path) as partial, open(partial, "wb") as output:
                shell = ["bash", "-o", "pipefail", "-c", command]
                result = subprocess.run(
                    shell, cwd=self._command_folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
                )
                if result.returncode:
                    message = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                    raise DataError(f"{command!r} failed with status {result.returncode}: {message}")
        return path


def _decoding_fault(audio: str) -> Fault | None:
    try:
        check_samples(audio)
    except DataError as error:
        return "unreadable audio", str(error)
    return None


def _is_cut_to(length: float, info: AudioInfo) -> bool:
    """`length` may be in seconds, hundredths, milliseconds or samples."""
    return any(abs(length / unit - info.duration) <= _CUT_TOLERANCE for unit in (1, 100, 1000, info.sample_rate))


def _spelled_as_on_disk(path: str) -> str:
    """macOS stores the accents of file names decomposed, while people type them composed, or the other way round."""
    if path.isascii() or os.path.exists(file_of(path)):
        return path
    folder, name = os.path.split(path)
    folder = _spelled_as_on_disk(folder) if folder != path else folder
    spellings = [os.path.join(folder, unicodedata.normalize(form, name)) for form in ("NFC", "NFD")]
    return next(filter(os.path.exists, spellings), path)
