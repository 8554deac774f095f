"""The true length of an MP3 file. libsndfile believes its Xing header, or guesses from the first frame's bit rate."""

from runtime.formats.audio_layout import Bytes, release_pages

_KILOBITS_MPEG1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_MPEG2 = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_RATES_MPEG1 = (44100, 48000, 32000, 0)
_RATE_DIVISORS = (4, 0, 2, 1)  # by the version's bits: MPEG 2.5, none, 2 and 1
_MAX_TRAILER_SHARE = 0.1  # tags may follow the last frame; with more left than this, we have lost track of the frames

XING_SURPLUS = 4 * 1152  # the most samples that frames hold beyond a declared length: the header, delay and padding


def declares_length(data: Bytes) -> bool:
    first = _after_tags(data, 0)
    return any(mark in data[first : first + 64] for mark in (b"Xing", b"Info"))


def count_samples(data: Bytes) -> dict[int, int]:
    """Samples per channel by sample rate, from the headers of all frames. Empty unless the file is of Layer III."""
    first = position = _after_tags(data, 0)
    samples: dict[int, int] = {}
    while len(header := data[position : position + 3]) == 3 and header[0] == 0xFF and header[1] & 0xE6 == 0xE2:
        divisor = _RATE_DIVISORS[header[1] >> 3 & 3]
        rate = divisor and _RATES_MPEG1[header[2] >> 2 & 3] // divisor
        kilobits, per_frame = (_KILOBITS_MPEG1, 1152) if divisor == 1 else (_KILOBITS_MPEG2, 576)
        if not (rate and kilobits[header[2] >> 4]):
            break
        padding = header[2] >> 1 & 1
        position = _after_tags(data, position + per_frame * kilobits[header[2] >> 4] * 125 // rate + padding)
        samples[rate] = samples.get(rate, 0) + per_frame
        if samples[rate] % (20_000 * per_frame) == 0:
            release_pages(data)
    return samples if len(data) - position <= _MAX_TRAILER_SHARE * (len(data) - first) else {}


def _after_tags(data: Bytes, position: int) -> int:
    """Files that have been joined have ID3 tags between their frames."""
    while (mark := data[position : position + 3]) in (b"ID3", b"TAG"):
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(data[position + 6 : position + 10])))
        position += 10 + size if mark == b"ID3" else 128
    return position
