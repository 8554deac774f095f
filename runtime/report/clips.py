"""The audio that a page carries: MP3, which every browser plays, and only so much of it."""

import dataclasses
import io
import itertools
import logging
from collections.abc import Mapping, Sequence

import soundfile

from runtime.errors import DataError
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.text import FilePath

SAMPLE_RATE = 16_000
MAX_SECONDS = 40  # of one clip
MAX_BYTES = 3_000_000  # of all clips; a third more in the page

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Clip:
    mp3: bytes = b""
    remark: str = ""  # why there is less than the whole utterance; it names no path, since the page is passed on


_UNREADABLE = Clip(remark="The audio could not be read.")
_TOO_MUCH = Clip(remark="The audio is left out, to keep this file small.")


def make_clips(wanted: Mapping[str, tuple[FilePath, Sequence[str]]]) -> dict[tuple[str, str], Clip]:
    """Clips by test set and tag, given each test set's corpus and tags. They take turns until room runs out."""
    queues = [
        [(test_set, tag, utterance) for tag, utterance in _look_up(corpus, tags).items()]
        for test_set, (corpus, tags) in wanted.items()
        if tags
    ]
    clips = {}
    room = MAX_BYTES
    for test_set, tag, utterance in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues))):
        clip = _encode(utterance) if room > 0 else _TOO_MUCH
        room -= len(clip.mp3)
        clips[test_set, tag] = clip if room >= 0 else _TOO_MUCH
    return clips


def _look_up(corpus: FilePath, tags: Sequence[str]) -> dict[str, Utterance | None]:
    found: dict[str, Utterance | None] = dict.fromkeys(tags)
    try:
        found.update((utterance.tag, utterance) for utterance in Corpus(corpus) if utterance.tag in found)
    except (DataError, OSError) as error:
        log.warning("The report goes without the audio of a test set. %s", error)
    return found


def _encode(utterance: Utterance | None) -> Clip:
    if utterance is None:
        return _UNREADABLE
    try:
        samples = read_audio(dataclasses.replace(utterance, duration=min(utterance.duration, MAX_SECONDS)), SAMPLE_RATE)
    except DataError as error:
        log.warning("The report goes without the audio of %r. %s", utterance.tag, error)
        return _UNREADABLE
    mp3 = io.BytesIO()
    soundfile.write(mp3, samples.clip(-1, 1), SAMPLE_RATE, format="MP3")
    is_cut = utterance.duration > MAX_SECONDS
    return Clip(mp3.getvalue(), f"The first {MAX_SECONDS} of {utterance.duration:.0f} seconds." if is_cut else "")
