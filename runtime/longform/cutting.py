"""Cutting a recording into pieces that a model can take.

A long pause always ends a piece. Speech that outlasts the window is cut in its clearest pause, and where it has none,
the two pieces overlap. The pieces cover the whole recording, and do not depend on the blocks that it arrives in.
"""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from runtime.formats.audio_decoder import Samples
from runtime.longform.tape import Tape
from runtime.longform.voice_activity import FRAME_SECONDS, levels, runs, speech_probabilities, to_frames

_VOICE_PROBABILITY = 0.3  # below Silero's usual 0.5: a missed word costs more than a kept breath
_LONG_PAUSE_SHARE, _LONG_PAUSE_SECONDS = 0.1, 2.0  # of the window, and at most
_OVERLAP_SHARE, _OVERLAP_SECONDS = 0.2, 2.0  # on each side of a cut; likewise
_MARGIN_SHARE, _MARGIN_SECONDS = 0.05, 0.4  # kept before and after speech; likewise
_EARLIEST_CUT, _SHORTEST_REST = 0.4, 0.25  # shares of the window
_PAUSE_SCALES = (0.1, 0.3, 0.8)  # seconds over which a place must be quiet; the longest favours ends of sentences
_STEADY_DB = 6.0  # a level that varies by less holds no words
_QUIET_DB = 20.0  # so far below other sound lies a pause
_WINDOWS_PER_STRETCH, _STRETCH_SECONDS = 4, 60.0  # at least so much is looked at together


class Content(enum.Enum):
    VOICE = enum.auto()
    SOUND = enum.auto()  # such as music, or speech that the detector has missed
    SILENCE = enum.auto()  # or steady noise


class Piece(NamedTuple):
    start: float  # seconds into the recording
    end: float
    samples: Samples
    content: Content
    voiced: np.ndarray  # for each frame of voice activity
    is_whole: bool = False  # the recording needed no cut


class _Span(NamedTuple):
    first: int  # frames
    end: int
    content: Content


class Cutter:
    def __init__(self, sample_rate: int, window: float, whole: float, voice_activity: bool) -> None:
        """Pieces last `window` seconds at most, but a recording of up to `whole` seconds stays in one."""
        self._sample_rate, self._voice_activity = sample_rate, voice_activity
        self._whole_samples = round(whole * sample_rate)
        self._stretch_samples = round(max(_WINDOWS_PER_STRETCH * window, _STRETCH_SECONDS, 2 * whole) * sample_rate)
        self._window = int(window / FRAME_SECONDS)
        self._long_pause = _frames(min(_LONG_PAUSE_SHARE * window, _LONG_PAUSE_SECONDS))
        self._overlap = _frames(min(_OVERLAP_SHARE * window, _OVERLAP_SECONDS))
        self._margin = _frames(min(_MARGIN_SHARE * window, _MARGIN_SECONDS))

    def __call__(self, blocks: Iterable[Samples]) -> Iterator[Piece]:
        """At least one piece, in the order of time."""
        tape, position = Tape(blocks), 0
        while True:
            stretch = tape.read(position, self._stretch_samples)
            speech, level = self._analyze(stretch)
            voiced = speech > _VOICE_PROBABILITY
            if position == 0 and len(stretch) <= self._whole_samples:
                content = Content.VOICE if voiced.any() or not _is_steady(level) else Content.SILENCE
                yield Piece(0.0, len(stretch) / self._sample_rate, stretch.copy(), content, voiced, is_whole=True)
                return
            is_last = len(stretch) < self._stretch_samples
            for span in self._spans(speech, level):
                first, end = self._sample_at(span.first), min(self._sample_at(span.end), len(stretch))
                if not is_last and span.first + 1.5 * self._window > len(speech):  # what follows could move its end
                    position += first
                    break
                if end > first:
                    times = (position + first) / self._sample_rate, (position + end) / self._sample_rate
                    is_steady = span.content is Content.SOUND and _is_steady(level[span.first : span.end])
                    content = Content.SILENCE if is_steady else span.content
                    yield Piece(*times, stretch[first:end].copy(), content, voiced[span.first : span.end])
            else:
                return

    def _analyze(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        """For each frame, the probability of speech and the level."""
        frames = to_frames(samples, self._sample_rate)
        return speech_probabilities(frames) if self._voice_activity else np.ones(len(frames)), levels(frames)

    def _spans(self, speech: np.ndarray, level: np.ndarray) -> Iterator[_Span]:
        for region in self._regions(speech > _VOICE_PROBABILITY, level):
            first = region.first
            while region.end - first > self._window:
                if region.content is Content.SILENCE:
                    cut, overlap = first + self._window, 0
                else:
                    cut, is_pause = self._best_cut(region._replace(first=first), speech, level)
                    overlap = 0 if is_pause else self._overlap
                yield _Span(first, cut + overlap, region.content)
                first = cut - overlap
            yield region._replace(first=first)

    def _regions(self, voiced: np.ndarray, level: np.ndarray) -> Iterator[_Span]:
        """Speech; between it, sound that is not far quieter; and between that, silence."""
        for first, end, has_voice in self._with_margins(voiced):
            if has_voice:
                yield _Span(first, end, Content.VOICE)
                continue
            usual = np.percentile(level[voiced], 95) if voiced.any() else level.max()
            for begin, stop, is_loud in self._with_margins(level[first:end] > usual - _QUIET_DB):
                yield _Span(first + begin, first + stop, Content.SOUND if is_loud else Content.SILENCE)

    def _with_margins(self, active: np.ndarray) -> Iterator[tuple[int, int, bool]]:
        """(first, end, is active) of the stretches that long pauses separate, and of those pauses."""
        done = 0
        for first, end in runs(active, bridged=max(self._long_pause, 2 * self._margin)):
            if first - self._margin > done:
                yield done, first - self._margin, False
            done = min(end + self._margin, len(active))
            yield max(first - self._margin, 0), done, True
        if done < len(active):
            yield done, len(active), False

    def _best_cut(self, rest: _Span, speech: np.ndarray, level: np.ndarray) -> tuple[int, bool]:
        """The frame that ends the first piece of `rest`, and whether it lies in a pause."""
        ahead = slice(rest.first, rest.first + self._window)
        speech, level = speech[ahead], level[ahead]
        loudest = np.percentile(level, 95)
        activity = speech + np.clip(1 + (level - loudest) / (2 * _QUIET_DB), 0, 1)
        smoothed = np.sum([_moving_mean(activity, _frames(seconds)) for seconds in _PAUSE_SCALES], axis=0)
        is_pause = speech <= _VOICE_PROBABILITY if rest.content is Content.VOICE else level < loudest - _QUIET_DB
        earliest = round(_EARLIEST_CUT * self._window)
        latest = min(self._window - self._overlap, rest.end - rest.first - round(_SHORTEST_REST * self._window))
        cut = min(range(earliest, latest), key=lambda frame: (not is_pause[frame], smoothed[frame]))
        return rest.first + cut, bool(is_pause[cut])

    def _sample_at(self, frame: int) -> int:
        return round(frame * FRAME_SECONDS * self._sample_rate)


def _is_steady(level: np.ndarray) -> bool:
    return not len(level) or bool(np.ptp(level) < _STEADY_DB)


def _frames(seconds: float) -> int:
    return max(round(seconds / FRAME_SECONDS), 1)


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(values, (width // 2, (width - 1) // 2), mode="edge")
    return np.convolve(padded, np.full(width, 1 / width), mode="valid")
