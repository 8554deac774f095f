import random

import numpy as np
import pytest

from runtime.corpus.catalog.prompts import Prompt, load_parts, read_prompts, split
from runtime.errors import DataError
from runtime.formats.audio import write_audio

TRANSCRIPTS = """; A comment: not a prompt

menu/first: Welcome!  Press 1, * or #... (a tone plays)
again: I'm re-dialing: hold on
beep: [a beep]
room: Go to room 101.
site: Visit example.org
box: Call the PBX.
digits/1: one
"""


def test_transcripts_become_the_words_that_are_said(tmp_path):
    (tmp_path / "list.txt").write_text(TRANSCRIPTS)
    assert list(read_prompts(tmp_path / "list.txt")) == [
        Prompt("menu/first", ("welcome", "press one star or pound")),
        Prompt("again", ("i'm re dialing hold on",)),
    ]


def test_no_held_out_sentence_occurs_in_an_earlier_part():
    rng = random.Random(0)
    sentences = [" ".join(rng.choices("abcdefgh", k=rng.randint(1, 6))) for _ in range(400)]
    prompts = [Prompt(str(number), tuple(rng.sample(sentences, rng.randint(1, 2)))) for number in range(300)]
    parts = split(prompts)
    assert sorted(prompt.name for members in parts.values() for prompt in members) == sorted(p.name for p in prompts)
    for held_out, earlier in (parts["test"], parts["train"] + parts["dev"]), (parts["dev"], parts["train"]):
        assert held_out
        assert not any(s in other.text for prompt in held_out for s in prompt.sentences for other in earlier)


def test_a_folder_needs_the_audio_of_its_transcripts(tmp_path):
    (tmp_path / "core-sounds-en.txt").write_text(TRANSCRIPTS)
    write_audio(tmp_path / "again.wav", np.zeros(4000), 8000)
    with pytest.raises(DataError, match="1 of 2 prompts.*ASTERISK_PROMPTS_PATH"):
        load_parts(tmp_path)
    write_audio(tmp_path / "menu/first.wav", np.zeros(8000), 8000)
    durations = {utterance.tag: utterance.duration for part in load_parts(tmp_path).values() for utterance in part}
    assert durations == {"menu/first": 1.0, "again": 0.5}
