"""The words of a CTM file as transcripts: of whole channels, or of the segments in which they fall."""

import collections
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from runtime.errors import DataError, abridged
from runtime.formats import nist
from runtime.formats.nist import Segment, TimedAlternatives, TimedWord
from runtime.formats.text import FilePath
from runtime.scoring.edits import Alternatives, Token
from runtime.scoring.markup import parse_word

Track = tuple[str, str]  # a recording and a channel

log = logging.getLogger(__name__)


class _Timed(NamedTuple):
    token: Token
    start: float
    middle: float
    end: float


Tracks = dict[Track, list[_Timed]]


def read_tracks(path: FilePath, encoding: str | None) -> Tracks:
    tracks = collections.defaultdict(list)
    for entry in nist.stream_ctm_with_alternatives(path, encoding):
        token: Token
        if isinstance(entry, TimedAlternatives):
            words = [word for choice in entry.choices for word in choice]
            token = Alternatives(tuple(tuple(parse_word(each.word) for each in choice) for choice in entry.choices))
        else:
            words, token = [entry], parse_word(entry.word)
        if words:
            tracks[words[0].recording, words[0].channel].append(_timed(token, words))
    return {track: _in_order(tracks[track]) for track in sorted(tracks)}


def _in_order(words: list[_Timed]) -> list[_Timed]:
    """As in sclite, words that overlap stay in the order of the file. A file that jumps back in time is sorted."""
    if any(word.end < before.start for before, word in itertools.pairwise(words)):
        return sorted(words, key=lambda word: word.start)
    return words


def _timed(token: Token, words: list[TimedWord]) -> _Timed:
    middle = max(word.start + word.duration / 2 for word in words)
    return _Timed(token, min(word.start for word in words), middle, max(word.start + word.duration for word in words))


def whole_tracks(tracks: Tracks) -> Iterator[tuple[Segment, list[Token]]]:
    """A segment for each channel of each recording."""
    for track, words in tracks.items():
        yield Segment(*track, nist.UNKNOWN_SPEAKER, 0.0, words[-1].end, ""), [word.token for word in words]


def assign_words(
    tracks: Tracks, path: FilePath, segments: Mapping[str, Segment], segments_path: FilePath
) -> dict[str, list[Token]]:
    """As in sclite, a segment takes the next words whose middles lie before its end, and the last takes the rest."""
    tags_of_track = collections.defaultdict(list)
    for tag, segment in sorted(segments.items(), key=lambda item: item[1].start):
        tags_of_track[segment.recording, segment.channel].append(tag)
    spellings = {_folded(track): track for track in tags_of_track if track not in tracks}
    words_of_track: Tracks = {}
    for track, words in tracks.items():
        words_of_track[track if track in tags_of_track else spellings.pop(_folded(track), track)] = words
    if surplus := words_of_track.keys() - tags_of_track.keys():
        raise DataError(f"{path} has words for {_name_tracks(surplus)}, which {segments_path} does not have.")
    if silent := tags_of_track.keys() - words_of_track.keys():
        log.warning("%s has no words for %s. What is said there counts as deleted.", path, _name_tracks(silent))

    transcripts: dict[str, list[Token]] = {}
    for track, tags in tags_of_track.items():
        waiting = collections.deque(words_of_track.get(track, []))
        for tag in tags:
            # sclite holds ends in single precision, which decides the words whose middle is on the border.
            end = math.inf if tag == tags[-1] else float(np.float32(segments[tag].end))
            transcripts[tag] = []
            while waiting and waiting[0].middle < end:
                transcripts[tag].append(waiting.popleft().token)
    return transcripts


def _folded(track: Track) -> Track:
    return track[0].lower(), track[1].lower()


def _name_tracks(tracks: Iterable[Track]) -> str:
    return abridged(f"{recording} (channel {channel})" for recording, channel in sorted(tracks))
