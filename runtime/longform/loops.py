"""An attention decoder can fall into a loop, and repeat some words until its length limit. The rest is then lost."""

import math
import zlib

from runtime.longform.cutting import Content, Cutter, Piece
from runtime.longform.transcript import Recognition

_FASTEST_CHARACTERS_PER_SECOND = 25
_LOOP_COMPRESSION = 4  # prose shrinks by less than 2
_USUAL_WORDS_PER_SECOND = 3
_SHORTER = 0.65  # the share of a piece that its parts last at most


def has_loop(piece: Piece, recognition: Recognition) -> bool:
    text = recognition.nbest[0].text
    is_too_fast = len(text) > _FASTEST_CHARACTERS_PER_SECOND * (piece.end - piece.start)
    return is_too_fast and len(text.encode()) > _LOOP_COMPRESSION * len(zlib.compress(text.encode()))


def shorter_pieces(piece: Piece, sample_rate: int, voice_activity: bool) -> list[Piece]:
    """With other borders, the decoder mostly takes another course."""
    cutter = Cutter(sample_rate, max(_SHORTER * (piece.end - piece.start), 1.0), 0.0, voice_activity)
    parts = [
        each._replace(start=piece.start + each.start, end=piece.start + each.end) for each in cutter([piece.samples])
    ]
    return parts if piece.content is Content.VOICE else [each._replace(content=piece.content) for each in parts]


def without_loop(piece: Piece, recognition: Recognition) -> Recognition:
    """The last resort: no more words than a speaker says in that time."""
    if not has_loop(piece, recognition):
        return recognition
    words = recognition.words[: math.ceil(_USUAL_WORDS_PER_SECOND * (piece.end - piece.start))]
    return Recognition([recognition.nbest[0]._replace(text=" ".join(word.text for word in words))], words)
