import os

import pytest
import torch

from jobs import ImportEncoder, InitModel, Recog, Train
from jobs._config import resolve
from runtime.deploy.standalone import load_standalone
from runtime.errors import MeropeError
from runtime.formats.checkpoint import read_checkpoint, read_torch_file
from runtime.formats.search_output import read_best
from runtime.models import build_encoder, build_features
from runtime.models.initialization import to_be_loaded
from runtime.specs import (
    AdamW,
    Attention,
    Constant,
    Ctc,
    Greedy,
    HuggingFace,
    Lora,
    SpecAugment,
    StatelessDecoder,
    Training,
    Transducer,
    TransformerDecoder,
)
from runtime.testing import check_encoder, check_family, check_features
from tests.test_runtime.test_models.test_pretrained.support import corpora_of

SOURCES = {
    "wav2vec2-with-head": {},
    "xls-r": {"auto_class": "AutoModelForPreTraining", "feat_extract_norm": "layer", "do_stable_layer_norm": True},
    "hubert": {"model_type": "hubert", "auto_class": "AutoModel"},
    "hubert-batch-norm": {"model_type": "hubert", "auto_class": "AutoModel", "conv_pos_batch_norm": True},
    "wavlm": {"model_type": "wavlm", "auto_class": "AutoModel"},
    "data2vec": {"model_type": "data2vec-audio", "auto_class": "AutoModel"},
}


@pytest.fixture
def imported(save_ctc_model, save_whisper, run_job):
    def get(name):
        folder = (
            save_whisper() if name == "whisper" else save_ctc_model(num_hidden_layers=2, layerdrop=0.0, **SOURCES[name])
        )
        return run_job(ImportEncoder(HuggingFace(folder=folder)))

    return get


@pytest.mark.parametrize("name", [*SOURCES, "whisper"])
@torch.no_grad()
def test_frames_in_a_batch_equal_the_original_s_alone(transformers, imported, name):
    job = imported(name)
    features = build_features(resolve(job.out_features))
    encoder = build_encoder(resolve(job.out_encoder), features.output_dim).eval()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(job.source.folder)
    original = transformers.AutoModel.from_pretrained(job.source.folder)
    original = original.encoder if name == "whisper" else original  # which takes only a full window

    lengths = torch.tensor([18000, 16000, 0, 24000])  # the first two are alike enough to run together on a CPU
    audio = torch.randn(4, 24000, generator=torch.manual_seed(0)) + 0.5
    audio[1, 15000:] = 0  # Whisper's extractor mirrors the end of its window
    encoded, frames = encoder(*features(audio, lengths))
    inputs = extractor(audio[1, :16000].numpy(), sampling_rate=features.sample_rate, return_tensors="pt")
    expected = original(inputs[extractor.model_input_names[0]]).last_hidden_state[0]
    torch.testing.assert_close(encoded[1, : frames[1]], expected, atol=2e-3, rtol=0)
    assert frames.min() > 0 and encoded.isfinite().all()

    check_features(resolve(job.out_features))
    check_encoder(resolve(job.out_encoder), input_dim=features.output_dim)


@pytest.mark.parametrize("name", ["xls-r", "whisper"])
def test_it_fits_every_family(imported, name):
    job = imported(name)
    parts = {"features": resolve(job.out_features), "encoder": resolve(job.out_encoder)}
    check_family(Ctc(**parts, intermediate_ctc={1: 0.3}))
    check_family(Transducer(**parts, predictor=StatelessDecoder(dim=8), joint_dim=8))
    check_family(Attention(**parts, decoder=TransformerDecoder(layers=1, dim=8, heads=2)))


@pytest.mark.parametrize("name", ["wav2vec2-with-head", "xls-r"])
def test_training_survives_short_audio_and_dropped_layers(imported, name):
    spec = resolve(imported(name).out_encoder).replace(overrides={"layerdrop": 1.0})
    encoder = build_encoder(spec, 1).train()
    encoder.intermediate_layers = [1]
    outputs, frames = encoder.layer_outputs(torch.rand(3, 300, 1), torch.tensor([0, 1, 300]))
    assert len(outputs) == 2 and all(output.isfinite().all() for output in outputs) and frames.min() > 0


def test_lora_reaches_wavlm_s_attention_and_the_checkpoint_needs_no_import(imported, tones, run_job):
    job, (train, dev) = imported("wavlm"), corpora_of(tones)
    encoder = job.out_encoder.replace(layers=1)
    start = InitModel(Ctc(features=job.out_features, encoder=encoder), tones.vocabulary)
    lora = Lora(rank=2, modules=["*.q_proj"])
    training = Training(epochs=1, batch_seconds=4, optimizer=AdamW(), schedule=Constant(rate=0.01), lora=lora)
    tuned = Train(start.out_model, train, dev, training).set_options(num_workers=0).out_model
    assert len(read_best(run_job(Recog(tuned, dev, Greedy())).out_best.get_path())) == 6

    original = read_checkpoint(encoder.weights.get_path())["model"]
    os.remove(encoder.weights.get_path())
    model, _ = load_standalone(tuned.checkpoint.get_path(), torch.device("cpu"), trust_code=False)
    changed = [name for name, weight in model.encoder.network.state_dict().items() if not weight.equal(original[name])]
    assert changed == ["encoder.layers.0.attention.q_proj.weight"]
    assert len(read_torch_file(tuned.checkpoint.get_path())["model"]) == 4  # two factors, and the output layer


@pytest.mark.parametrize("name", ["hubert", "whisper"])
def test_no_weight_is_drawn_that_would_be_overwritten(imported, name):
    job = imported(name)
    input_dim = build_features(resolve(job.out_features)).output_dim
    before = torch.get_rng_state()
    with to_be_loaded():
        build_encoder(resolve(job.out_encoder).replace(overrides={"mask_time_prob": 0.0}), input_dim)
    assert torch.get_rng_state().equal(before)


def test_what_does_not_fit_is_explained(imported, lm_folder, run_job, capsys):
    job = imported("hubert")
    with pytest.raises(MeropeError, match="features=JOB.out_features"):
        Ctc(encoder=job.out_encoder)
    with pytest.raises(MeropeError, match="SpecAugment needs a spectrum"):
        resolve(Ctc(features=job.out_features, encoder=job.out_encoder, spec_augment=SpecAugment()))
    with pytest.raises(MeropeError, match="has only 2"):
        resolve(job.out_encoder.replace(layers=3))
    with pytest.raises(AssertionError):
        run_job(ImportEncoder(HuggingFace(folder=lm_folder)))
    assert "is a gpt2 model" in "".join(capsys.readouterr())
