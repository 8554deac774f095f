"""How long recordings are cut."""

from typing import ClassVar

from runtime.specs._base import Spec
from runtime.specs._types import Positive, SpecError


class Windows(Spec, kind="windows/1"):
    """Reads a long recording piece by piece, and cuts it in pauses. Where there is none, pieces overlap."""

    seconds: Positive | None = None
    """The longest piece. By default, that of the model's training utterances, up to 30; or 20 if that is unknown.
    With the default, a recording of up to 1.5 times that length, and at most 30 s, is not cut."""
    voice_activity: bool = True
    """Finds pauses with Silero's model, skips silence, and keeps words from music or noise only if the model is sure
    of them. Without it, all pieces overlap and all words count."""

    shortest: ClassVar[float] = 1.0

    def validate(self) -> None:
        if self.seconds is not None and not self.shortest <= self.seconds <= 3600:
            raise SpecError(f"A window lasts from {self.shortest:g} to 3600 seconds, not {self.seconds:g}")
