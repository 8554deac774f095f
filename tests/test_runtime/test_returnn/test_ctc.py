"""A config's CTC network in our searches."""

from pathlib import Path

import pytest
import torch

from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus
from runtime.formats.search_output import read_best
from runtime.models.building import load_model
from runtime.specs import BeamSearch, LexiconSearch, ReturnnCtc, SpecError, Vocabulary
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks import run_task
from tests.test_runtime.test_returnn.support import MAINLINE, MINI
from tests.tiny import RATE

BLANK_FIRST = """
def forward_step(*, model, extern_data, **_):
    scores = model(extern_data["audio"].raw_tensor, time_dim.dyn_size)[0]
    rf.get_run_ctx().mark_as_output(scores.roll(1, 2), "scores")
"""


def test_it_is_searched_wherever_its_blank_is(run, tones):
    assert run(MINI + "train = _data('train', audio={'preemphasis': 0.5})\ndev = None", num_epochs=15) == 0
    Path("step.config").write_text(MAINLINE + "train = _data('train', audio={'preemphasis': 0.5})" + BLANK_FIRST)
    Path("listed").write_text("<blank>\n" + tones.vocabulary.file.read_text())
    for config, blank, vocabulary in [
        ("returnn.config", -1, tones.vocabulary),
        ("step.config", 0, tones.vocabulary),
        ("step.config", 0, Vocabulary(file="listed", unit="word")),
    ]:
        model = {"model_def": ReturnnCtc(config=config, sample_rate=RATE, blank=blank), "vocabulary": vocabulary}
        for search in BeamSearch(size=2), LexiconSearch(size=2):
            keys = {"corpus": tones.dev, "search": search, "output_best": "best.py", "output_lattices": "lattices"}
            run_task(SearchConfig(**model, **keys, load="net/epoch.015.pt", device="cpu"))
            assert read_best("best.py") == {each.tag: each.text for each in Corpus(tones.dev)}
            assert Path("lattices").stat().st_size


def test_it_hears_what_the_dataset_served(run, tones, capsys):
    more = """
train = dev = _data("dev", audio={"preemphasis": 0.9, "peak_normalization": True})
forward, max_seqs = dev, 1
def forward_step(*, model, data, run_ctx, **_):
    torch.save(model(data["audio"], data["audio:size1"])[0], data["seq_tag"][0])
"""
    assert run(MINI + more) == run(MINI + more, task="forward") == 0
    spec, cpu = ReturnnCtc(config="returnn.config", sample_rate=RATE), torch.device("cpu")
    model, _ = load_model(spec, tones.vocabulary, "net/epoch.001.pt", cpu)
    audio = torch.from_numpy(read_audio(Corpus(tones.dev)[0], RATE))[None]
    torch.testing.assert_close(model.encode(audio, torch.tensor([audio.shape[1]]))[0], torch.load("dev-0"))
    assert model.frame_seconds == pytest.approx(440 / RATE, rel=0.02)
    Path("short").write_text("low\n")
    model, _ = load_model(spec, Vocabulary(file="short", unit="word"), "net/epoch.001.pt", cpu)
    with pytest.raises(SpecError, match="has 4 classes"):
        model.decoding()
