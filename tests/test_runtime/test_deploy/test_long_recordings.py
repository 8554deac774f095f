import json
import math

import numpy as np
import pytest
import soundfile
import soxr
import torch

from runtime.cli import main
from runtime.deploy.standalone import find_checkpoint
from runtime.deploy.transcriber import Transcriber
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.hdf import HdfFile
from runtime.formats.nist import read_ctm
from runtime.formats.search_output import read_best, read_nbest
from runtime.longform.transcribing import transcribe
from runtime.models.building import build_model
from runtime.specs import (
    Attention,
    BeamSearch,
    Greedy,
    LstmDecoder,
    TrainedModel,
    Transducer,
    TransformerDecoder,
    Windows,
)
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks import cut_recordings, run_task
from runtime.text.tokenizer import Tokenizer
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


@pytest.mark.parametrize("family", ["transducer", "attention"])
def test_other_families_are_timed_across_pieces(family):
    parts = {"encoder": MODEL.encoder, "features": MODEL.features}
    if family == "transducer":
        model_def = Transducer(**parts, predictor=LstmDecoder(layers=1, dim=8), joint_dim=8)
    else:
        model_def = Attention(**parts, decoder=TransformerDecoder(layers=1, dim=8, heads=2))
    torch.manual_seed(0)
    tokenizer = Tokenizer.from_labels(["low", "mid", "high"])
    model = build_model(model_def, tokenizer).eval()
    for name, bias in model.named_parameters():
        if name.endswith("bias") and len(bias) == 4:
            bias.data[-1] = -9  # neither the blank nor the end, so that every piece has words
    transcriber = Transcriber(model, tokenizer, Greedy(max_labels_per_second=3))
    transcript = transcribe(transcriber, [speak(WORDS[:40])[0]], Windows(seconds=3, voice_activity=False))
    times = [time for word in transcript.words for time in (word.start, word.end)]
    assert times == sorted(times) and times[0] >= 0 and times[-1] <= transcript.duration
    assert transcript.text.split() == [word.text for word in transcript.words]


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


@pytest.fixture
def running_transcript(talk, tmp_path):
    """A corpus whose transcript has case and punctuation, lacks words 20 to 39, and has extra ones after word 89."""
    written = [f"{word.title()}," for word in WORDS]
    text = " ".join([*written[:20], *written[40:90], *["Mid—mid!"] * 10, *written[90:]])
    duration = soundfile.info(talk[0]).duration
    write_corpus(tmp_path / "long.jsonl", [Utterance(tag="talk", audio=talk[0], text=text, duration=duration)])
    return tmp_path / "long.jsonl"


def assert_most_are_timed(ctm, starts):
    """With two words in all, a few at the edges of a missing passage fit either side of it."""
    words = read_ctm(ctm)
    said = [min(range(len(starts)), key=lambda at: abs(starts[at] - word.start)) for word in words]
    assert [word.word for word in words] == [f"{WORDS[at].title()}," for at in said]
    assert len(said) == 100 and len(set(said) - set(range(20, 40))) > 94


def test_a_recording_is_cut_by_its_transcript(job, tones, talk, running_transcript, tmp_path):
    model = TrainedModel(model_def=MODEL, vocabulary=tones.vocabulary, checkpoint=find_checkpoint(job))
    outputs = {f"out_{name}": tmp_path / name for name in ("corpus", "dropped", "summary", "word_times")}
    options = {"search": Greedy(), "max_seconds": 3, "max_mismatch": 0.2, "device": torch.device("cpu")}
    cut_recordings.run(model=model, corpus=running_transcript, **options, **outputs)
    utterances = list(Corpus(tmp_path / "corpus"))
    for utterance in utterances:
        said = [
            word
            for word, at in zip(WORDS, talk[1], strict=True)
            if 0 < at + 0.08 - utterance.start < utterance.duration
        ]
        assert utterance.text == " ".join(f"{word.title()}," for word in said) and utterance.duration <= 3
    assert sum(len(utterance.text.split()) for utterance in utterances) == 100
    unwritten, unspoken = map(json.loads, (tmp_path / "dropped").read_text().splitlines())
    assert (unwritten["reason"], len(unwritten["recognized"].split())) == ("not in the transcript", 20)
    assert (unspoken["reason"], unspoken["text"].split()) == ("not heard", ["Mid—mid!"] * 10)
    assert_most_are_timed(tmp_path / "word_times", talk[1])


def test_a_recording_is_aligned_with_its_transcript(job, tones, talk, running_transcript, tmp_path, caplog):
    config = AlignConfig(
        model_def=MODEL,
        vocabulary=tones.vocabulary,
        load=find_checkpoint(job),
        forward_data=running_transcript,
        windows=Windows(),
        output_file=tmp_path / "alignment.hdf",
        word_times_file=tmp_path / "words.ctm",
        unaligned_file=tmp_path / "unaligned.txt",
    )
    run_task(config)
    assert_most_are_timed(tmp_path / "words.ctm", talk[1])
    assert "the transcript lacks what is said" in caplog.text and "left out: Mid—mid! Mid" in caplog.text
    with HdfFile(config.output_file) as file:
        [(_, streams)] = file.items()
        names = [file.streams["data"].labels[index] for index in streams["data"]]
    frame_seconds = 0.04
    assert len(names) == math.ceil(soundfile.info(talk[0]).duration / frame_seconds)
    for word in read_ctm(tmp_path / "words.ctm"):
        assert f"{names[round(word.start / frame_seconds)].title()}," == word.word
