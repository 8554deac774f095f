"""From recordings of any length to transcripts, with any model that recognises pieces of them."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from runtime.errors import DataError
from runtime.formats.audio import stream_audio
from runtime.formats.audio_decoder import Samples
from runtime.formats.corpus import Utterance
from runtime.longform.cutting import Content, Cutter, Piece
from runtime.longform.joining import Joiner
from runtime.longform.loops import has_loop, shorter_pieces, without_loop
from runtime.longform.progress import AudioProgress
from runtime.longform.transcript import Recognition, Transcript
from runtime.specs import SpecError, Windows

log = logging.getLogger(__name__)

_USUAL_WINDOW, _LONGEST_WINDOW = 20.0, 30.0  # seconds; the first where nothing is known of a model's training
_STILL_FAMILIAR, _FAR_LONGER = 1.5, 2.0  # times the length of the training's utterances
_SECONDS_PER_ROUND = 120  # so much audio is held, and recognised together
_SECONDS_IN_FIRST_ROUND = 30  # for an early ETA
_LOUDEST = 1e12  # far beyond 32-bit integer samples; the energy of louder ones overflows
_DEFAULT_WINDOWS = Windows()


class PieceRecognizer(Protocol):
    sample_rate: int
    max_seconds: float | None
    """The longest audio that the model takes, if it has a limit."""
    trained_seconds: float | None
    """How long the utterances of its training were, if that is known."""

    def recognize(self, pieces: Sequence[Samples], timed: bool) -> list[Recognition]:
        """Times count from the start of each piece. Words may be left out unless `timed`."""


def transcribe(
    recognizer: PieceRecognizer,
    blocks: Iterable[Samples],
    windows: Windows | None = _DEFAULT_WINDOWS,
    timed: bool = True,
) -> Transcript:
    """`blocks` are one recording, mono at the recognizer's rate."""
    [result] = transcribe_all(recognizer, [blocks], windows, timed)
    if isinstance(result, DataError):
        raise result
    return result


def transcribe_all(
    recognizer: PieceRecognizer,
    recordings: Iterable[Iterable[Samples]],
    windows: Windows | None = _DEFAULT_WINDOWS,
    timed: bool = True,
    progress: Callable[[int, float], None] | None = None,
) -> Iterator[Transcript | DataError]:
    """For each recording its transcript, or why it cannot be read. `progress` gets its index and the seconds done."""
    joiner, index, done = Joiner(), 0, (0, 0.0)
    for events in _rounds(_cut_all(recognizer, recordings, windows)):
        pieces = [event for event in events if isinstance(event, Piece) and _needs_model(event)]
        needs_times = timed or not all(piece.is_whole for piece in pieces)
        found = iter(recognizer.recognize([piece.samples for piece in pieces], needs_times) if pieces else ())
        for event in events:
            if isinstance(event, Piece):
                recognition = next(found) if _needs_model(event) else None
                if windows and recognition and _is_guarded(event, recognizer) and has_loop(event, recognition):
                    _recognize_in_parts(recognizer, event, windows, joiner)
                else:
                    joiner.add(event, recognition)
                done = index, event.end
            else:
                yield joiner.transcript() if event is None else event
                joiner, index = Joiner(), index + 1
        if progress is not None:  # the pieces of a round are done together, so only its end tells the speed
            progress(*done)


def transcribe_utterances(
    recognizer: PieceRecognizer, utterances: Sequence[Utterance], windows: Windows | None
) -> Iterator[tuple[Utterance, Transcript]]:
    """For a job, which reports its progress, and fails if any audio cannot be read."""
    recordings = (stream_audio(utterance, recognizer.sample_rate) for utterance in utterances)
    with AudioProgress(utterance.duration for utterance in utterances) as progress:
        results = transcribe_all(recognizer, recordings, windows, progress=progress.update)
        for utterance, result in zip(utterances, results, strict=True):
            if isinstance(result, DataError):
                raise DataError(f"{utterance.tag}: {result}")
            yield utterance, result


def window_seconds(windows: Windows, recognizer: PieceRecognizer) -> tuple[float, float]:
    """The longest piece, and the longest recording that is not cut at all."""
    limit = recognizer.max_seconds or math.inf
    if windows.seconds is None:
        window = min(max(recognizer.trained_seconds or _USUAL_WINDOW, Windows.shortest), _LONGEST_WINDOW, limit)
        return window, min(_STILL_FAMILIAR * window, _LONGEST_WINDOW, limit)
    if windows.seconds > limit:
        raise SpecError(f"Windows of {windows.seconds:g} s are too long: this model hears {limit:g} s at most.")
    return windows.seconds, windows.seconds


def warn_of_long_audio(seconds: np.ndarray, trained_seconds: float | None, remedy: str) -> None:
    """For utterances of these lengths that go into a model whole."""
    if count := int((seconds > _FAR_LONGER * max(trained_seconds or _LONGEST_WINDOW, Windows.shortest)).sum()):
        known = f"this model was trained on up to {trained_seconds:.1f} s" if trained_seconds else None
        log.warning(
            "%s up to %.0f s, but %s. Expect more errors, and much memory. %s",
            "An utterance lasts" if count == 1 else f"{count} utterances last",
            seconds.max(),
            known or f"few models are trained on more than {_LONGEST_WINDOW:g} s",
            remedy,
        )


def require_finite(samples: np.ndarray, name: str) -> np.ndarray:
    """One such recording would fail its whole batch."""
    if not (np.abs(samples) < _LOUDEST).all():
        raise DataError(f"{name} holds samples that are NaN, infinite or absurdly large")
    return samples


_Event = Piece | DataError | None  # the latter two end a recording


def _cut_all(
    recognizer: PieceRecognizer, recordings: Iterable[Iterable[Samples]], windows: Windows | None
) -> Iterator[_Event]:
    cutter = windows and Cutter(recognizer.sample_rate, *window_seconds(windows, recognizer), windows.voice_activity)
    for blocks in recordings:
        checked = (require_finite(block, "The audio") for block in blocks)
        try:
            yield from cutter(checked) if cutter else [_uncut(checked, recognizer)]
        except DataError as error:
            yield error
        else:
            yield None


def _uncut(blocks: Iterable[Samples], recognizer: PieceRecognizer) -> Piece:
    samples = np.concatenate([np.zeros(0, np.float32), *blocks])
    seconds = len(samples) / recognizer.sample_rate
    if recognizer.max_seconds is not None and seconds > recognizer.max_seconds:
        raise DataError(f"{seconds:.2f} s need windows: this model hears {recognizer.max_seconds:g} s at most.")
    warn_of_long_audio(np.array([seconds]), recognizer.trained_seconds, "Let it be cut into windows.")
    return Piece(0.0, seconds, samples, Content.VOICE, np.zeros(0, bool), is_whole=True)


def _rounds(events: Iterable[_Event]) -> Iterator[list[_Event]]:
    held: list[_Event] = []
    seconds, limit = 0.0, _SECONDS_IN_FIRST_ROUND
    for event in events:
        if isinstance(event, Piece):
            if seconds >= limit:
                yield held
                held, seconds, limit = [], 0.0, _SECONDS_PER_ROUND
            seconds += event.end - event.start
        held.append(event)
    yield held


def _recognize_in_parts(recognizer: PieceRecognizer, piece: Piece, windows: Windows, joiner: Joiner) -> None:
    for part in shorter_pieces(piece, recognizer.sample_rate, windows.voice_activity):
        found = recognizer.recognize([part.samples], True)[0] if _needs_model(part) else None
        joiner.add(part, found and without_loop(part, found))


def _is_guarded(piece: Piece, recognizer: PieceRecognizer) -> bool:
    """Against loops. A whole recording gets the result that a `Recog` gives it, except from a model that, like Whisper,
    hears fixed windows: those loop on short audio too."""
    return not piece.is_whole or (recognizer.max_seconds is not None and piece.content is not Content.SILENCE)


def _needs_model(piece: Piece) -> bool:
    """A short silent recording does, so that its result has the same scores as any other."""
    return len(piece.samples) > 0 and (piece.is_whole or piece.content is not Content.SILENCE)
