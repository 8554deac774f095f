"""Stretches of audio that arrives in blocks."""

from collections.abc import Iterable

import numpy as np

from runtime.formats.audio_decoder import Samples


class Tape:
    """Is read forwards only, and forgets all that lies before the latest read."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks = iter(blocks)
        self._held: Samples = np.zeros(0, np.float32)
        self._first = 0  # the position of the first sample that is held

    def read(self, first: int, count: int) -> Samples:
        """Fewer than `count` samples where the audio ends."""
        assert first >= self._first, "a tape is read forwards"
        parts, end = [self._held[first - self._first :]], self._first + len(self._held)
        while end < first + count and (block := next(self._blocks, None)) is not None:
            if end + len(block) > first:
                parts.append(block[max(first - end, 0) :])
            end += len(block)
        self._held, self._first = np.concatenate(parts) if len(parts) > 1 else parts[0], first
        return self._held[:count]
