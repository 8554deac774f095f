"""The public way to use a trained model from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import soxr

from runtime.deploy.loading import SearchOptions, load_recognizer
from runtime.errors import DataError
from runtime.formats.audio import probe_audio, stream_audio
from runtime.formats.audio_decoder import Samples
from runtime.formats.corpus import Utterance
from runtime.longform.transcribing import transcribe_all
from runtime.longform.transcript import Transcript
from runtime.specs import Windows

Audio: TypeAlias = str | os.PathLike[str] | npt.ArrayLike

_MOST_CHANNELS = 64


class SpeechRecognizer:
    """A trained model with its search, as `merope transcribe` runs it."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        beam: int | None = None,
        lm: str | os.PathLike[str] | None = None,
        prior: str | os.PathLike[str] | None = None,
        scales: Mapping[str, float] | None = None,
        language: str | None = None,
        windows: Windows | None = None,
        device: str = "auto",
        trust_code: bool = False,
    ) -> None:
        """`model` is a checkpoint, a job's folder, an export, a model folder, or a model of transformers.

        The last is Whisper or a CTC model. It and a model folder may be named as on the hub: OWNER/NAME[@REVISION].
        `beam` (0 is greedy), `lm` (an ARPA file over words), `prior` and `scales` change the search that the model
        carries. `language` is a code for Whisper, such as "de". `windows` says how long recordings are cut.
        Code that the model names runs only with `trust_code`.
        """
        options = SearchOptions(beam, lm, prior, scales or {})
        self._recognizer, search = load_recognizer(model, options, device, trust_code, language)
        self._windows = windows or search.windows or Windows()

    @property
    def sample_rate(self) -> int:
        """The model's own. Audio at another rate is converted."""
        return self._recognizer.sample_rate

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> Transcript:
        """A file of any length, or an array [time], [time, channels] or [channels, time] with its `sample_rate`.

        Floats have their full scale at 1, and integers that of their type. Channels are averaged.
        """
        [transcript] = self.transcribe_all([audio], sample_rate)
        return transcript

    def transcribe_all(self, recordings: Iterable[Audio], sample_rate: int | None = None) -> Iterator[Transcript]:
        """As `transcribe` for each, in their order. Short ones are recognised together, which is faster."""
        if isinstance(recordings, str | os.PathLike):
            raise TypeError("transcribe_all takes a list of recordings. For one, call transcribe.")
        blocks = (self._blocks(audio, sample_rate) for audio in recordings)
        for result in transcribe_all(self._recognizer, blocks, self._windows):
            if isinstance(result, DataError):
                raise result
            yield result

    def _blocks(self, audio: Audio, sample_rate: int | None) -> Iterator[Samples]:
        if isinstance(audio, str | os.PathLike):
            probe_audio(file := os.fspath(audio))
            yield from stream_audio(Utterance(tag=file, audio=file), self.sample_rate)
            return
        samples = _mono(np.asarray(audio))
        if sample_rate is None or sample_rate <= 0:
            raise DataError(
                f"An array needs its sample_rate, as in transcribe(samples, sample_rate={self.sample_rate})."
            )
        yield samples if sample_rate == self.sample_rate else soxr.resample(samples, sample_rate, self.sample_rate)


def _mono(array: np.ndarray) -> Samples:
    if array.dtype == np.uint8:  # as in WAV files
        array = array / np.float32(128) - 1
    elif array.dtype.kind == "i" and array.itemsize <= 4:
        array = array / np.float32(-np.iinfo(array.dtype).min)
    is_shaped = array.ndim == 1 or (array.ndim == 2 and 0 < min(array.shape) <= _MOST_CHANNELS)
    if array.dtype.kind != "f" or not is_shaped:
        raise DataError(
            "Audio is the name of a file, or an array of floats or of integers of up to 32 bits, with one axis for "
            f"time and perhaps one for channels. This has the type {array.dtype} and the shape {list(array.shape)}."
        )
    if array.ndim == 2:
        array = array.mean(axis=int(np.argmin(array.shape)))
    return np.ascontiguousarray(array, dtype=np.float32)
