import json

import numpy as np
import pytest
import soundfile
import soxr

from runtime.cli import main
from runtime.deploy.standalone import find_checkpoint
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.nist import read_ctm
from runtime.formats.search_output import read_best, read_nbest
from runtime.specs import BeamSearch, Windows
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks import run_task
from tests.test_runtime.test_longform.support import random_words
from tests.test_runtime.test_longform.support import tones as speak
from tests.tiny import MODEL, RATE

WORDS = [word for word in random_words(200) if word != "mid"][:120]  # the model is unsure of the third tone


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Its file, and when each word starts."""
    audio, starts = speak(WORDS, pauses={0: 2, 60: 9})
    file = tmp_path_factory.mktemp("talk") / "a talk.flac"
    soundfile.write(file, soxr.resample(audio, RATE, 22050)[:, None].repeat(2, 1), 22050)
    return str(file), starts


def test_a_checkpoint_says_how_long_its_utterances_were(job, tones):
    assert read_checkpoint(find_checkpoint(job))["trained_seconds"] == Corpus(tones.train).durations.max()


def test_every_format_is_written(job, talk, tmp_path):
    file, starts = talk
    formats = [f"--format={format}" for format in ("txt", "json", "ctm", "srt", "vtt")]
    assert main(["transcribe", str(job), file, *formats, "--output-dir", str(tmp_path)]) == 0
    result = json.loads((tmp_path / "a talk.json").read_text())
    assert (tmp_path / "a talk.txt").read_text().split() == result["text"].split() == WORDS
    assert [word["start"] for word in result["words"]] == pytest.approx(starts, abs=0.2)
    assert [(word.word, word.start) for word in read_ctm(tmp_path / "a talk.ctm")] == [
        (word["text"], word["start"]) for word in result["words"]
    ]
    for format in ("srt", "vtt"):
        assert [word for word in (tmp_path / f"a talk.{format}").read_text().split() if word in WORDS] == WORDS


def test_outputs_that_would_clash_are_refused_first(capsys):
    assert main(["transcribe", "no.pt", "a.wav", "b.wav", "--format", "srt"]) == 2
    assert main(["transcribe", "no.pt", "a.wav", "b/a.flac", "--output-dir", "out"]) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "need --output-dir" in first and "would have one name" in second


def test_a_search_takes_windows_and_warns_without_them(job, tones, talk, tmp_path, caplog):
    file, starts = talk
    soundfile.write(tmp_path / "silence.wav", np.zeros(5 * RATE), RATE)
    second_half = Utterance(tag="half", audio=file, start=20.0, duration=starts[-1] + 0.2 - 20)
    silence = Utterance(tag="silence", audio=str(tmp_path / "silence.wav"), duration=5.0)
    write_corpus(tmp_path / "corpus.jsonl", [second_half, silence, short := Corpus(tones.dev)[0]])
    config = SearchConfig(
        model_def=MODEL,
        vocabulary=tones.vocabulary,
        load=find_checkpoint(job),
        corpus=tmp_path / "corpus.jsonl",
        search=BeamSearch(size=3, windows=Windows()),
        output_best=tmp_path / "best.py",
        output_scores=tmp_path,
        output_ctm=tmp_path / "words.ctm",
    )
    run_task(config)
    assert read_best(tmp_path / "best.py") == {"half": " ".join(WORDS[60:]), "silence": "", short.tag: short.text}
    assert read_nbest(tmp_path / "length.py.gz")["silence"] == [(0.0, "")]
    found = [word.start for word in read_ctm(tmp_path / "words.ctm") if word.recording == "half"]
    assert found == pytest.approx(starts[60:], abs=0.2) and "Windows()" not in caplog.text
    run_task(config.replace(search=BeamSearch(size=3)))
    assert "2 utterances last up to 17 s, but this model was trained on up to 0.7 s" in caplog.text
