"""The length of an MP3 file that does not declare it. libsndfile guesses that from the first frame's bit rate."""

from typing import BinaryIO

_KILOBITS_MPEG1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_MPEG2 = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MAX_TRAILER_SHARE = 0.1  # tags may follow the last frame; with more left than this, we have lost track of the frames


def count_samples(file: BinaryIO, sample_rate: int) -> int | None:
    """Samples per channel, from the headers of all frames. None if the file declares them, or is not Layer III."""
    size = file.seek(0, 2)
    first = position = _after_id3_tag(file)
    file.seek(position)
    start = file.read(64)
    if b"Xing" in start or b"Info" in start:
        return None
    kilobits, samples_per_frame = (_KILOBITS_MPEG1, 1152) if sample_rate >= 32000 else (_KILOBITS_MPEG2, 576)
    frames = 0
    while True:
        file.seek(position)
        header = file.read(3)
        if len(header) < 3 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2 or not kilobits[header[2] >> 4]:
            break
        padding = header[2] >> 1 & 1
        position += samples_per_frame * kilobits[header[2] >> 4] * 125 // sample_rate + padding
        frames += 1
    return frames * samples_per_frame if size - position <= _MAX_TRAILER_SHARE * (size - first) else None


def _after_id3_tag(file: BinaryIO) -> int:
    file.seek(0)
    header = file.read(10)
    if not header.startswith(b"ID3"):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
