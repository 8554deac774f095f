"""FFmpeg reads the subtitles back."""

import io
import itertools
import random

import av
import pytest
from rich.cells import cell_len

from runtime.longform.transcript import Alternative, Transcript, Word
from runtime.longform.writing import render


def transcript_of(words, duration):
    return Transcript(duration, [Alternative(" ".join(word.text for word in words), 0.0, {})], words)


def spoken(text, start=0.0):
    return [Word(word, start + 0.3 * at, start + 0.3 * at + 0.25, 1.0) for at, word in enumerate(text.split())]


def read_back(transcript, format):
    """(start, end, lines) of each cue. The decoder gives ASS, in which markup would show as {\\...}."""
    cues = []
    with av.open(io.BytesIO(render(transcript, format).encode()), format={"vtt": "webvtt"}.get(format, format)) as file:
        for packet in file.demux():
            if packet.size:
                [subtitle] = packet.decode()
                text = subtitle.ass.decode().split(",", 8)[8].replace("\u2060", "").replace("\\{{}", "{")
                start, duration = (float(ticks * packet.time_base) for ticks in (packet.pts, packet.duration))
                cues.append((start, start + duration, text.split("\\N")))
    return cues


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("seed", range(5))
def test_cues_are_short_in_order_and_hold_every_word(format, seed):
    rng, words, time = random.Random(seed), [], 3590.0
    for _ in range(400):
        text = rng.choice(["a", "the", "house,", "ended.", "Straße", "extraordinarily", "12", "字" * 50])
        time += rng.choice([0, 0, 0, 0, 0.1, 0.4, 3])
        words.append(Word(text, time, time := time + rng.choice([0.02, 0.3, 0.3, 0.9]), 1.0))
    cues = read_back(transcript_of(words, time), format)
    assert "".join("".join(lines) for *_, lines in cues).replace(" ", "") == "".join(word.text for word in words)
    assert all(len(lines) <= 2 and max(map(cell_len, lines)) <= 42 for *_, lines in cues)
    assert all(0 < end - start <= 7.001 for start, end, _ in cues)
    assert all(earlier[1] <= later[0] + 1e-6 for earlier, later in itertools.pairwise(cues))
    assert cues[0][0] == pytest.approx(words[0].start, abs=1e-3) and cues[-1][1] == pytest.approx(time, abs=0.011)


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("text", ["<unk> R&D <i>a</i> &amp;", "00:00:01,000 --> 00:00:02,000", "a {b} <3", "NOTE 1"])
def test_markup_stays_text(format, text):
    [(_, _, lines)] = read_back(transcript_of(spoken(text), 9), format)
    assert lines == [text]


def test_cues_end_with_sentences_and_stay_long_enough_to_read():
    text = (
        "Because you were sleeping, the lovely princess left. She has become a fiddle without a bow, said Mr. Shaggy."
    )
    cues = read_back(transcript_of([*spoken(text), *spoken("Yes.", start=20)], 30), "srt")
    assert [lines for *_, lines in cues] == [
        ["Because you were sleeping,", "the lovely princess left."],
        ["She has become a fiddle without a bow,", "said Mr. Shaggy."],
        ["Yes."],
    ]
    assert cues[-1][:2] == (20, 21)


def test_no_words_give_files_without_cues():
    empty = transcript_of([], 0)
    assert [render(empty, format) for format in ("srt", "vtt", "ctm")] == ["", "WEBVTT\n\n", ""]
