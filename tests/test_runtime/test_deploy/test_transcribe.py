import json
import sys

import pytest
import soundfile
import soxr
import torch

from runtime.cli import main
from runtime.deploy.standalone import find_checkpoint
from runtime.errors import DataError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus
from runtime.models.description import parse_model_def
from runtime.specs import Ref
from runtime.specs._render import render
from tests.tiny import CONFORMER, MODEL


@pytest.mark.parametrize("beam", ["0", "4"])
def test_a_jobs_folder_is_all_that_it_takes(job, tones, capsys, beam):
    utterances = list(Corpus(tones.dev))
    assert main(["transcribe", str(job), *(utterance.audio for utterance in utterances), "--beam", beam]) == 0
    assert capsys.readouterr().out.splitlines() == [f"{each.audio}\t{each.text}" for each in utterances]


def test_other_rates_are_resampled_and_a_bad_file_loses_no_other(job, tones, tmp_path, capsys):
    utterance = Corpus(tones.dev)[0]
    samples = soxr.resample(soundfile.read(utterance.audio)[0], 8000, 44100)
    soundfile.write(tmp_path / "stereo.flac", samples[:, None].repeat(2, 1), 44100)
    (tmp_path / "text.wav").write_text("no audio")
    files = [str(tmp_path / name) for name in ("absent.wav", "stereo.flac", "text.wav")]
    assert main(["transcribe", str(job / "output"), *files, "--json"]) == 1
    out, err = capsys.readouterr()
    result = json.loads(out)
    assert (result["file"], result["text"], result["nbest"][0]["text"]) == (files[1], utterance.text, utterance.text)
    assert "absent.wav: there is no such file" in err and "text.wav: it is truncated, damaged" in err


def test_the_checkpoint_of_a_folder_is_the_last_epoch(job, tmp_path):
    assert find_checkpoint(job) == find_checkpoint(job / "output/models") == job / "output/models/epoch.025.pt"
    with pytest.raises(DataError, match="holds no checkpoint"):
        find_checkpoint(tmp_path)


@pytest.mark.parametrize(
    "model_def",
    [MODEL, MODEL.replace(encoder=Ref("a.b:C", version=1, part=CONFORMER, **{"a b": [-1e999, (1,), {2: None}]}))],
)
def test_a_rendered_definition_parses_back(model_def):
    assert parse_model_def(render(model_def), "file") == model_def


@pytest.mark.parametrize(
    "text", ["print('run')", "specs.Ctc()", "SpecError()", "Ctc(encoder=1 + 1)", "Ctc(", "AdamW()"]
)
def test_a_definition_is_never_executed(text, capsys):
    with pytest.raises(DataError, match="its model_def"):
        parse_model_def(text, "file")
    assert capsys.readouterr().out == ""


def test_code_that_a_checkpoint_names_is_imported_on_request_only(job, tones, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_encoder.py").write_text(
        "from runtime.models.encoders.blstm import Blstm\nfrom tests.tiny import BLSTM\n"
        "def build(input_dim): return Blstm(BLSTM, input_dim)"
    )
    model_def = render(MODEL.replace(encoder=Ref("own_encoder:build", version=1)))
    torch.save({**read_checkpoint(find_checkpoint(job)), "model_def": model_def}, "own.pt")
    utterance = Corpus(tones.dev)[0]
    assert main(["transcribe", "own.pt", utterance.audio]) == 2
    assert "--trust-code" in capsys.readouterr().err and "own_encoder" not in sys.modules
    assert main(["transcribe", "own.pt", utterance.audio, "--trust-code"]) == 0
    assert capsys.readouterr().out.endswith(f"\t{utterance.text}\n")
