"""A package outside our tree, made of the guides' examples, adds every sort of part and edits nothing of ours."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from runtime.formats.checkpoint import read_checkpoint, write_checkpoint
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.search_output import read_nbest
from tests.support import ROOT
from tests.test_docs.pages import blocks
from tests.test_sisyphus.harness import Setup

GRAPH = """
import sys
from jobs import CorpusText, InitModel, Recog, Rescore, Train
from lab.counting import CountWords
from lab.families import GruTransducer, SpeakerCtc
from lab.parts import Mixer, Taboo
from lab.training_parts import Halving, Lion, Silence
from runtime.specs import BeamSearch, LogMel, Training, Vocabulary
from sisyphus import tk

train, dev, vocabulary = {train!r}, {dev!r}, Vocabulary(file={vocabulary!r}, unit="word")
shared = dict(encoder=Mixer(dim=24), features=LogMel(sample_rate=8000, bins=16, normalize="overall"))
training = Training(
    epochs=12, batch_seconds=2, optimizer=Lion(), schedule=Halving(rate=5e-3, every=8), transforms=[Silence(max_seconds=0.05)]
)
for name, model in ("ctc", SpeakerCtc(**shared, speakers=["a"])), ("transducer", GruTransducer(**shared)):
    job = Train(InitModel(model, vocabulary).out_model, train, dev, training).set_options(num_workers=0)
    recog = Recog(job.out_model, dev, BeamSearch(size=3, lm=Taboo(word="mid"), scales={{"lm": 0.01}}))
    tk.register_output(f"{{name}}.pt", job.out_model.checkpoint)
    tk.register_output(f"{{name}}.scores", job.out_learning_rates)
    tk.register_output(f"{{name}}.fused", recog.out_scores["lm"])
tk.register_output("rescored", Rescore(recog.out_scores, "taboo", Taboo(word="mid")).out_nbest)
tk.register_output("count", CountWords(CorpusText(dev).out_text, min_length=4).out_count)
assert "torch" not in sys.modules
"""  # noqa: E501


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tones):
    setup = Setup(tmp_path_factory.mktemp("own") / "setup")
    for page in ("parts", "own-model", "own-training", "own-job"):
        for block in blocks(ROOT / f"docs/{page}.md", "python"):
            if file := re.match(r"# recipe/(\S+)\n", block.code):
                setup.write(f"recipe/lab/{file[1]}", block.code.replace("recipe.", "lab."))
    setup.write("recipe/lab/__init__.py", "")
    files = {"train": tones.train, "dev": tones.dev, "vocabulary": tones.vocabulary.file}
    setup.write("config.py", GRAPH.format(**{name: str(file) for name, file in files.items()}))
    setup.run()
    yield setup
    setup.stop()


def transcribe(checkpoint, audio, folder, *options):
    command = [sys.executable, "-m", "runtime", "transcribe", checkpoint, audio, *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_parts_train_and_search_together(finished, tones):
    output = finished.path / "output"
    for name in ("ctc", "transducer"):
        first, *_, last = read_learning_rates(output / f"{name}.scores").values()
        assert (first.learning_rate, last.learning_rate) == (5e-3, 2.5e-3)
        assert last.error[f"dev_loss_{name}"] < first.error[f"dev_loss_{name}"]
        assert ("dev_loss_speaker" in last.error) == (name == "ctc")
    fused = read_nbest(output / "transducer.fused")
    assert fused == read_nbest(output / "rescored")
    assert {score + words.split().count("mid") for found in fused.values() for score, words in found} == {0}
    assert any(score for found in fused.values() for score, _ in found)
    texts = [json.loads(line).get("text", "") for line in tones.dev.read_text().splitlines()]
    assert int(finished.read("output/count")) == sum(text.split().count("high") for text in texts)


def test_a_copied_checkpoint_is_used_from_another_folder_if_its_code_is_trusted(finished, tones, tmp_path):
    checkpoint, audio = shutil.copy(finished.path / "output/ctc.pt", tmp_path), tones.dev.with_name("dev-0.wav")
    assert "would call lab.families:SpeakerCtc, lab.parts:Mixer" in transcribe(checkpoint, audio, tmp_path).stderr
    assert "dev-0" in transcribe(checkpoint, audio, tmp_path, "--trust-code").stdout

    content = read_checkpoint(checkpoint)
    assert content["kinds"] == ["lab-mixer/1", "lab-speaker-ctc/1", "log-mel/1"]
    write_checkpoint(checkpoint, content | {"kinds": ["lab-mixer/7", "lab-speaker-ctc/1", "log-mel/1"]})
    assert "written with 'lab-mixer/7'" in transcribe(checkpoint, audio, tmp_path, "--trust-code").stderr
