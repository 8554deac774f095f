import os
import shutil
from pathlib import Path

import pytest
import torch

from jobs import ExportOnnx, ImportCtcModel, ImportEncoder, InitModel, Train
from jobs._config import resolve
from runtime.cli import main
from runtime.deploy import SpeechRecognizer
from runtime.models.pretrained import traceable
from runtime.models.pretrained.networks import make_config
from runtime.padding import zero_padding
from runtime.specs import AdamW, Constant, Ctc, HuggingFace, Lora, Training
from tests.test_runtime.test_deploy.support import assert_same_transcripts
from tests.test_runtime.test_models.test_pretrained.support import corpora_of, load
from tests.test_runtime.test_models.test_pretrained.test_encoders import SOURCES

NETWORKS = SOURCES | {"adapter": {"add_adapter": True, "num_adapter_layers": 2, "output_hidden_size": 8}}

pytestmark = pytest.mark.usefixtures("quick_tracing")


@pytest.fixture
def ctc_over(save_ctc_model, save_whisper, run_job, tones):
    def build(name):
        job = ImportEncoder(
            HuggingFace(folder=save_whisper() if name == "whisper" else save_ctc_model(**NETWORKS[name]))
        )
        return run_job(InitModel(Ctc(features=job.out_features, encoder=job.out_encoder), tones.vocabulary)).out_model

    return build


@pytest.mark.parametrize("name", [*NETWORKS, "whisper"])
@torch.no_grad()
def test_the_form_that_is_traced_gives_the_usual_frames(ctc_over, name, monkeypatch):
    model, _ = load(ctc_over(name))
    torch.manual_seed(0)
    audio, lengths = 0.1 * torch.randn(4, 37000), torch.tensor([37000, 1, 16001, 9000])  # Whisper's window is 16000
    audio[3, :4000] = 0
    expected, frames = model.encode(audio, lengths)
    monkeypatch.setattr(traceable, "is_tracing", lambda: True)
    torch.testing.assert_close(
        model.encode(audio, lengths), (zero_padding(expected, frames), frames), atol=1e-3, rtol=1e-3
    )


@pytest.mark.skipif(not os.environ.get("EXPORT_ALL"), reason="slow; set EXPORT_ALL=1")
@pytest.mark.parametrize("name", [*NETWORKS, "whisper"])
def test_ctc_over_a_pretrained_encoder_is_exported(ctc_over, run_job, tones, name):
    model = ctc_over(name)
    export = run_job(ExportOnnx(model)).out_onnx.get_path()
    assert_same_transcripts(export, model.checkpoint.get_path(), tones, beam=0)
    long = 0.1 * torch.randn(37000, generator=torch.Generator().manual_seed(0))
    [ours], [theirs] = (
        SpeechRecognizer(each, beam=0).transcribe(long, 16000).nbest for each in (export, model.checkpoint.get_path())
    )
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-2)


def test_a_pretrained_ctc_model_is_exported_in_int8_with_both_wers(save_ctc_model, run_job, tones, tmp_path):
    model = ImportCtcModel(HuggingFace(folder=save_ctc_model()), lowercase=True).out_model
    job = run_job(ExportOnnx(model, int8=True, dev=corpora_of(tones)[1]))
    assert job.out_wer.get() >= 100 <= job.out_float_wer.get()  # its weights are random
    assert b"MatMulInteger" in Path(job.out_onnx.get_path()).read_bytes()
    assert SpeechRecognizer(Path(job.out_onnx.get_path()).parent).transcribe(torch.zeros(9), 8000).duration == 9 / 8000


def test_a_model_folder_needs_neither_the_base_of_lora_nor_the_encoders_weights(ctc_over, run_job, tones, tmp_path):
    training = Training(epochs=1, batch_seconds=9, optimizer=AdamW(), schedule=Constant(rate=0.01), lora=Lora(rank=2))
    model = resolve(
        run_job(Train(ctc_over("hubert"), *corpora_of(tones), training).set_options(num_workers=0)).out_model
    )
    assert main(["pack", str(model.checkpoint), str(tmp_path / "packed")]) == 0
    assert b"encoder.pt" not in model.checkpoint.read_bytes()
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in (tmp_path / "packed").iterdir())
    audio = torch.randn(4000, generator=torch.Generator().manual_seed(0))
    expected = SpeechRecognizer(model.checkpoint, beam=0).transcribe(audio, 8000)
    shutil.rmtree(tmp_path / "work")
    assert SpeechRecognizer(tmp_path / "packed", beam=0).transcribe(audio, 8000) == expected


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation_internal", "auto_map"])
def test_a_config_cannot_name_code_on_the_hub(transformers, key):
    assert "lab/code" not in str(vars(make_config({"model_type": "wav2vec2", key: "lab/code"}, {})))
