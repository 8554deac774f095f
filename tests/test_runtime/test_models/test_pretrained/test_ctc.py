import json
import logging
import shutil
import sys

import pytest
import torch

from runtime.cli import main
from runtime.data.datasets import open_dataset
from runtime.data.loader import load_batch
from runtime.deploy import SpeechRecognizer
from runtime.errors import MeropeError
from runtime.formats.audio import read_audio
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus
from runtime.formats.search_output import read_best
from runtime.models.building import build_model, load_model
from runtime.specs import Greedy, HuggingFace, Preload, PretrainedCtc, TrainedModel, Vocabulary
from runtime.specs.configs.pretrained import ImportCtcModelConfig
from runtime.specs.configs.recognition import SearchConfig
from runtime.specs.configs.training import InitializeConfig
from runtime.tasks import run_task
from tests.test_runtime.test_deploy.support import assert_same_transcripts
from tests.tiny import train_config


def import_model(source, folder, lowercase=True):
    files = {"checkpoint": folder / "model.pt", "vocabulary": folder / "vocab.py", "model_def": folder / "def.json"}
    outputs = {f"output_{name}": file for name, file in files.items()}
    run_task(ImportCtcModelConfig(source=HuggingFace(folder=source), lowercase=lowercase, **outputs))
    return TrainedModel(
        model_def=PretrainedCtc(**json.loads(files["model_def"].read_text())),
        vocabulary=Vocabulary(file=files["vocabulary"], unit="char"),
        checkpoint=files["checkpoint"],
    )


def load(trained):
    return load_model(trained.model_def, trained.vocabulary, trained.checkpoint, torch.device("cpu"))


def original_logits(transformers, source, samples):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    inputs = extractor(samples, sampling_rate=8000, return_tensors="pt").input_values
    return transformers.AutoModelForCTC.from_pretrained(source)(inputs).logits[0]


@pytest.fixture(scope="module")
def imported(save_ctc_model, tmp_path_factory):
    """The original is deleted, as nothing may depend on it."""
    source = save_ctc_model()
    trained = import_model(source, tmp_path_factory.mktemp("imported"))
    shutil.rmtree(source)
    return trained


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "add_adapter": True, "num_adapter_layers": 1},
        {"model_type": "hubert"},
        {"model_type": "wavlm"},
        {"model_type": "data2vec-audio"},
    ],
    ids=["wav2vec2", "adapter", "hubert", "wavlm", "data2vec"],
)
def test_outputs_in_a_batch_equal_the_original_s_alone(transformers, save_ctc_model, tmp_path, options):
    source = save_ctc_model(**options)
    model, tokenizer = load(import_model(source, tmp_path, lowercase=False))
    assert tokenizer.labels == ["<s>", "<unk>", " ", *"LOWMIDHG"]
    audio, lengths = torch.randn(2, 4000, generator=torch.manual_seed(0)) + 0.5, torch.tensor([4000, 1500])
    encoded, frames = model.encode(audio, lengths)
    for samples, length, log_probs, count in zip(audio, lengths, model.ctc_log_probs(encoded), frames, strict=True):
        expected = original_logits(transformers, source, samples[:length].numpy()).log_softmax(dim=-1)
        torch.testing.assert_close(log_probs[:count], expected[:, [0, *range(2, 12), 1]], atol=1e-3, rtol=0)
    assert frames[0] * model.frame_seconds == pytest.approx(0.5, abs=0.03)


def test_greedy_search_gives_the_original_s_words(transformers, save_ctc_model, imported, tones, tmp_path):
    model = {"model_def": imported.model_def, "vocabulary": imported.vocabulary, "load": imported.checkpoint}
    run_task(SearchConfig(**model, corpus=tones.dev, search=Greedy(), output_best=tmp_path / "best.py"))
    source, best = save_ctc_model(), read_best(tmp_path / "best.py")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    for utterance in Corpus(tones.dev)[:3]:
        classes = original_logits(transformers, source, read_audio(utterance, 8000)).argmax(dim=-1)
        assert best[utterance.tag].split() == tokenizer.decode(classes).lower().split() != []


@pytest.mark.parametrize("training", [False, True])
def test_audio_too_short_for_a_frame_or_a_mask_is_encoded(imported, training):
    model = load(imported)[0].train(training)
    encoded, frames = model.encode(torch.rand(3, 300), torch.tensor([0, 1, 300]))
    assert encoded.isfinite().all() and frames.min() > 0


def test_fine_tuning_lowers_the_loss_and_spares_frozen_weights(imported, tones, tmp_path):
    model = {"model_def": imported.model_def, "vocabulary": imported.vocabulary}
    start = {"import_model_train_epoch1": imported.checkpoint, "freeze": ["encoder.feature_extractor.*"]}
    run_task(train_config(tones, tmp_path, **model, **start))
    tuned = imported.replace(checkpoint=tmp_path / "epoch.002.pt")

    def loss(trained):
        model, tokenizer = load(trained)
        batch = load_batch(open_dataset(tones.dev, model.sample_rate, tokenizer), range(6))
        return model.losses(batch)["ctc"].total.sum()

    assert loss(tuned) < loss(imported) / 2
    before, after = (read_checkpoint(each.checkpoint)["model"] for each in (imported, tuned))
    assert all(before[name].equal(after[name]) for name in before if "feature_extractor" in name)


def test_masking_can_be_switched_on_in_a_model_that_never_masked(save_ctc_model, tmp_path):
    trained = import_model(save_ctc_model(mask_time_prob=0.0), tmp_path)
    model, _ = load(trained.replace(model_def=trained.model_def.replace(overrides={"mask_time_prob": 0.5})))
    model.train().encode(torch.rand(1, 8000), torch.tensor([8000]))[0].square().sum().backward()
    assert model.encoder.masked_spec_embed.grad.any()


def test_the_tools_take_the_original_without_an_import(save_ctc_model, lm_folder, tones, tmp_path):
    source = save_ctc_model()
    assert main(["pack", str(source), str(tmp_path / "packed")]) == 0
    checkpoint = import_model(source, tmp_path, lowercase=False).checkpoint
    assert_same_transcripts(source, checkpoint, tones, beam=0)
    assert_same_transcripts(source, tmp_path / "packed", tones)
    with pytest.raises(MeropeError, match="Only Whisper takes a language"):
        SpeechRecognizer(source, language="de")
    with pytest.raises(MeropeError, match="is a gpt2 model"):
        SpeechRecognizer(lm_folder)


def test_the_encoder_takes_a_new_vocabulary(imported, tones, tmp_path):
    preload = {"encoder": Preload(filename=imported.checkpoint, ignore_params=["ctc_output.*"])}
    model = {"model_def": imported.model_def, "vocabulary": tones.vocabulary}
    run_task(InitializeConfig(**model, device="cpu", preload_from_files=preload, model=tmp_path / "new"))
    old, new = read_checkpoint(imported.checkpoint)["model"], read_checkpoint(tmp_path / "new.pt")["model"]
    assert len(new["ctc_output.bias"]) == 4
    assert all(old[name].equal(new[name]) for name in old if name.startswith("encoder."))


def test_overrides_reach_the_model_and_typos_are_refused(imported):
    tokenizer = load(imported)[1]
    assert build_model(imported.model_def.replace(overrides={"final_dropout": 0.3}), tokenizer).dropout.p == 0.3
    with pytest.raises(MeropeError, match="Did you mean 'layerdrop'"):
        build_model(imported.model_def.replace(overrides={"layer_drop": 0}), tokenizer)


def test_weights_are_judged_by_us_without_the_report_of_transformers(save_ctc_model, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("transformers"), "handlers", [caplog.handler])
    folder = shutil.copytree(save_ctc_model(), tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": config["vocab_size"] + 1}))
    with pytest.raises(MeropeError, match="shapes of lm_head.* do not fit"):
        import_model(folder, tmp_path)
    assert "LOAD REPORT" not in caplog.text


def test_what_cannot_be_imported_is_explained(save_ctc_model, lm_folder, tmp_path, monkeypatch):
    sources = {
        "has no config.json": tmp_path,
        "no weights for lm_head": save_ctc_model(auto_class="AutoModel"),
        "AutoModelForCTC cannot load": lm_folder,
        "several classes for 'a'": save_ctc_model(tokens=["<s>", "<pad>", "|", "a", "A"]),
    }
    for message, source in sources.items():
        with pytest.raises(MeropeError, match=message):
            import_model(source, tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MeropeError, match='the extra "hf"'):
        import_model(lm_folder, tmp_path)


def saying_only(transformers, source, index, pad_token_id):
    network = transformers.AutoModelForCTC.from_pretrained(source, pad_token_id=pad_token_id)
    network.lm_head.bias.data[index] = 100
    network.save_pretrained(source)
    return source


@pytest.mark.parametrize(("blank", "in_config", "other"), [(0, 0, "<pad>"), (0, 1, "<pad>"), (1, 0, "<s>")])
def test_the_blank_is_the_one_that_the_model_uses(transformers, save_ctc_model, tmp_path, blank, in_config, other):
    model, tokenizer = load(import_model(saying_only(transformers, save_ctc_model(), blank, in_config), tmp_path))
    encoded, _ = model.encode(torch.rand(1, 800), torch.tensor([800]))
    assert (model.ctc_log_probs(encoded).argmax(dim=-1) == len(tokenizer)).all() and tokenizer.labels[0] == other


def test_an_unclear_blank_and_phonemes_are_refused(transformers, save_ctc_model, tmp_path):
    source = saying_only(transformers, save_ctc_model(), 5, pad_token_id=0)
    with pytest.raises(MeropeError, match="no clear blank: config.json pads with class 0, and the tokenizer with"):
        import_model(source, tmp_path)
    transformers.Wav2Vec2PhonemeCTCTokenizer(str(source / "vocab.json"), do_phonemize=False).save_pretrained(source)
    with pytest.raises(MeropeError, match="does not spell words in characters"):
        import_model(source, tmp_path)
