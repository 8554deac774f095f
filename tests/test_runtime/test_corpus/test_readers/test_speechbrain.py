import json

import pytest

from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    save,
    utterances_of,
    write_tone,
)

NESTED = {"wav": {"file": "{data_root}/a.wav", "start": 4000, "stop": 12000}, "length": 8000, "words": "hi"}
FLAT = {"wav": "{data_root}/a.wav", "start": 4000, "stop": 12000, "duration": 1, "wrd": "hi"}
FORMS = {
    "samples": "ID,duration,wav,start,stop,wrd\nu1,1.0,$data_root/a.wav,4000,12000,hi\n",
    "rearranged": "WRD,STOP,START,WAV,DURATION,ID\nhi,12000,4000,a.wav,1.0,u1\n",
    "seconds": "ID,duration,start,stop,wav,words\nu1,1.0,0.5,1.5,a.wav,hi\n",
    "options": "ID, duration, wav, wav_opts, wrd\nu1, 1, $data_folder/a.wav, start:4000 stop:12000, hi\n",
    "nested": json.dumps({"u1": NESTED}, indent=2),
    "one line": json.dumps({"u1": FLAT}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_stretch(tmp_path, form):
    audio = write_tone(tmp_path / "a.wav", 2)
    source = save(tmp_path / "manifest", FORMS[form])
    for named in None, "speechbrain":
        [each] = utterances_of(source, format=named)
        assert (each.tag, each.text, each.audio, each.start, each.duration) == ("u1", "hi", audio, 0.5, 1)
    fuzz_corpus(source)


def test_samples_are_not_guessed_against_the_duration(tmp_path):
    write_tone(tmp_path / "a.wav", 2)
    source = save(tmp_path / "a.csv", "ID,duration,wav,start,stop,wrd\nu1,1.0,a.wav,800,1800,hi\n")
    assert_problems(findings_of(source)[1], "0.125 s apart, but its duration is 1 s")
    assert utterances_of(source, format="speechbrain")[0].start == 0.1
    assert utterances_of(source, format="csv")[0].start == 800
