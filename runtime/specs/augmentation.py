"""The transforms that Merope ships, for `Training.transforms`."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

from runtime.specs._types import File, Fraction, NonNegative, Positive, Range, SpecError, is_deferred
from runtime.specs.ref import Ref
from runtime.specs.training import Transform

_TRANSFORMS = "runtime.data.transforms"

Decibels: TypeAlias = Annotated[float, Range(above=-200, below=200)]


class _Occasional(Transform):
    probability: NonNegative = 1.0
    """The chance that an utterance is changed in a pass."""

    def validate(self) -> None:
        if self.probability > 1:
            raise SpecError(f"{type(self).__name__}.probability is at most 1, not {self.probability:g}")


class _OfAudio(_Occasional):
    pass


class AddNoise(_OfAudio, kind="add-noise/1", builds=f"{_TRANSFORMS}.acoustics:AddNoise"):
    """Adds a random stretch of a corpus of noise, music or speech.

    Recordings are drawn by their duration, and repeated if they are too short.
    """

    corpus: File
    snr: tuple[Decibels, Decibels] = (10.0, 20.0)
    """The range of the signal-to-noise ratio over the whole utterance, in decibels."""
    probability: NonNegative = 0.5

    def validate(self) -> None:
        super().validate()
        check_range(self.snr, "AddNoise.snr")


class Reverberate(_OfAudio, kind="reverberate/1", builds=f"{_TRANSFORMS}.acoustics:Reverberate"):
    """Convolves with a room impulse response. The length, the timing and the power stay as they are."""

    corpus: File
    """Each utterance is one impulse response: imported, or from SimulateRooms. Its first channel and first four
    seconds are used."""
    probability: NonNegative = 0.5


class Gain(_OfAudio, kind="gain/1", builds=f"{_TRANSFORMS}.acoustics:Gain"):
    """Changes the volume, without clipping. Features that are normalised per utterance undo most of it."""

    decibels: tuple[Decibels, Decibels] = (-10.0, 10.0)

    def validate(self) -> None:
        super().validate()
        check_range(self.decibels, "Gain.decibels")


class TimeWarp(_OfAudio, kind="time-warp/1", builds=f"{_TRANSFORMS}.time_warp:TimeWarp"):
    """Moves a random moment, so that speech is faster on one side of it and slower on the other. The pitch stays."""

    max_shift_seconds: Positive = 0.4
    """The shift is also at most a quarter of the shorter side."""


class JoinUtterances(_OfAudio, kind="join-utterances/1", builds=f"{_TRANSFORMS}.joining:JoinUtterances"):
    """Plays random utterances one after another, as one. Each still occurs once in a pass.

    The result keeps the attributes that they share.
    """

    max_seconds: Positive
    """The longest result."""
    max_utterances: Annotated[int, Range(at_least=2)] = 2
    gap_seconds: NonNegative = 0.1
    """The silence between them."""
    same_speaker: bool = False
    """Join only utterances of one speaker. This reads the manifest once for each pass."""
    probability: NonNegative = 0.5


class SampleSubwords(_Occasional, kind="sample-subwords/1", builds=f"{_TRANSFORMS}.subwords:SampleSubwords"):
    """Subword regularisation: other segmentations of the same words, in a BPE or SentencePiece vocabulary.

    It also serves text, whose batches then exceed `batch_labels` by the pieces that it adds.
    """

    dropout: Fraction = 0.1
    """For BPE: the chance that a merge is passed over (Provilkov et al., 2020)."""
    alpha: NonNegative = 0.1
    """For a unigram model: segmentations are drawn by their probability to this power (Kudo, 2018). Lower is
    more random."""


def check_range(bounds: Sequence[float], where: str) -> None:
    if not is_deferred(bounds) and not any(map(is_deferred, bounds)) and bounds[0] > bounds[1]:
        raise SpecError(f"{where} is (lowest, highest), not {bounds}")


def check_transforms(transforms: Sequence[Transform | Ref], unit: str | None, has_audio: bool) -> None:
    """Refuse those of ours that the data cannot take. `unit` is that of the vocabulary, if there is one."""
    for transform in transforms:
        if isinstance(transform, _OfAudio) and not has_audio:
            raise SpecError(f"{type(transform).__name__} is for audio, but the model has no sample_rate. Leave it out.")
        if isinstance(transform, SampleSubwords) and unit not in ("bpe", "sentencepiece"):
            raise SpecError(f'SampleSubwords needs a vocabulary of the unit "bpe" or "sentencepiece", not {unit!r}')
