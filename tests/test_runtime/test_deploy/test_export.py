import json
import logging
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch

from jobs import ExportOnnx
from runtime.cli import main
from runtime.data.batch import collate
from runtime.deploy.standalone import load_standalone
from runtime.formats.corpus import Corpus
from runtime.formats.hdf import HdfFile
from runtime.search.labels import with_start
from runtime.specs import (
    Attention,
    LstmDecoder,
    NeuralLm,
    StatelessDecoder,
    Subsampling,
    TrainedModel,
    Transducer,
    TransformerDecoder,
)
from runtime.specs.configs.training import InitializeConfig
from runtime.tasks import run_task
from sisyphus import gs, tk
from tests.by_hand import directions, run
from tests.support import ROOT
from tests.tiny import CONFORMER, FEATURES, WORDS

BARE, BARE_FEATURES = (
    CONFORMER.replace(subsampling=Subsampling(strides=[])),
    FEATURES.replace(normalize="none"),
)  # quick to trace


def test_the_exported_model_recognises_batches_of_any_shape_without_merope(job, tones, tmp_path):
    assert main(["export", str(job), str(tmp_path / "model.onnx"), "--graph", str(tmp_path / "graph.txt")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    utterances = list(Corpus(tones.dev))
    recordings = [soundfile.read(utterance.audio, dtype="float32")[0] for utterance in utterances]
    lengths = np.array(list(map(len, recordings)))
    padded = np.stack([np.pad(samples, (0, lengths.max() - len(samples))) for samples in recordings])
    log_probs, frames = session.run(["output", "output_lengths"], {"data": padded, "data_lengths": lengths})
    for utterance, best, count in zip(utterances, log_probs.argmax(2), frames, strict=True):
        changes = best[:count][np.diff(best[:count], prepend=-1) != 0]
        assert " ".join(labels[index] for index in changes if index < len(labels)) == utterance.text
    graph = (tmp_path / "graph.txt").read_text()
    assert "(ctc_output): Linear" in graph and "::LSTM" in graph


@pytest.fixture(autouse=True)
def quick_tracing(monkeypatch):
    """torch describes each step of an export if this logger has a handler, and pytest gives it one."""
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "addHandler", lambda _: None)


@pytest.fixture
def export(tones, tmp_path, monkeypatch):
    """Runs the job on a fresh model, goes to its outputs, and gives the model as torch has it."""
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr("jobs._launcher.launch", lambda config, **_: main(["run", config]))

    def export(model_def):
        monkeypatch.chdir(tmp_path)
        run_task(InitializeConfig(model_def=model_def, vocabulary=tones.vocabulary, model=tmp_path / "fresh"))
        checkpoint = tk.Path(str(tmp_path / "fresh.pt"))
        job = ExportOnnx(TrainedModel(model_def=model_def, vocabulary=tones.vocabulary, checkpoint=checkpoint))
        (folder := Path(job.out_onnx.get_path()).parent).mkdir(parents=True)
        job.run()
        assert sorted(map(str, folder.glob("*.*.onnx"))) == sorted(part.get_path() for part in job.out_parts.values())
        monkeypatch.chdir(folder)
        return load_standalone(tmp_path / "fresh.pt", torch.device("cpu"), trust_code=False)[0].requires_grad_(False)

    return export


def stepped(file, labels, **context):
    """[N, U+1, ...]: the output after the start, and after each of `labels` [N, U]."""
    session, outputs = onnxruntime.InferenceSession(file), []
    states = {
        each.name: np.zeros(
            [len(labels), *(0 if size == "positions" else size for size in each.shape[1:])],
            "i8" if "int" in each.type else "f4",
        )
        for each in session.get_inputs()
        if each.name.startswith("state")
    }
    for column in with_start(labels, len(WORDS) + 1).T.contiguous().numpy():
        output, *later = session.run(None, {"labels": column, **states, **context})
        outputs.append(output)
        states = dict(zip(states, later, strict=True))
    return np.stack(outputs, axis=1)


def test_the_manuals_search_with_an_exported_transducer_finds_what_torch_does(export, tones, capsys):
    model = export(Transducer(encoder=BARE, features=BARE_FEATURES, predictor=StatelessDecoder(dim=8), joint_dim=8))
    shutil.copy(Corpus(tones.dev)[0].audio, "a.wav")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/tools.md").read_text(), re.S)[1], names := {})
    audio = torch.tensor(names["audio"])
    [encoded], [length] = model.encode(audio[None], torch.tensor([len(audio)]))
    found = []
    for frame in model.frame_projection(encoded[:length]):
        for _ in range(3):
            best = int(
                model.joint(frame, model.predict(torch.tensor([[model.num_classes - 1, *found]]))[0, -1]).argmax()
            )
            found += [best] * (best < len(WORDS))
    assert len(set(found)) > 1 and capsys.readouterr().out.split() == [WORDS[label] for label in found]


def test_an_exported_attention_model_scores_several_hypotheses_for_each_utterance(export):
    decoder = TransformerDecoder(layers=1, dim=8, heads=2)
    model = export(Attention(encoder=BARE, features=BARE_FEATURES, decoder=decoder, ctc_scale=0))
    torch.manual_seed(0)
    audio, lengths, labels = torch.randn(5, 900), torch.tensor([900, 1, 300, 81, 80]), torch.randint(3, (10, 11))
    audio[2] = 0
    inputs = {"data": audio.numpy(), "data_lengths": lengths.numpy()}
    memory, frames = onnxruntime.InferenceSession("model.onnx").run(["memory", "output_lengths"], inputs)
    expected = model.logits(
        with_start(labels, model.num_classes), model.attend_to(*model.encode(audio, lengths))
    ).log_softmax(2)
    found = stepped("model.decoder.onnx", labels, memory=memory, output_lengths=frames)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_an_exported_language_model_scores_sentences(export):
    model, labels = export(NeuralLm(decoder=LstmDecoder(layers=1, dim=8))), torch.tensor([[0, 2, 1], [1, 1, 0]])
    found = np.take_along_axis(stepped("model.onnx", labels), np.array([[0, 2, 1, 3], [1, 1, 0, 3]])[:, :, None], 2)
    np.testing.assert_allclose(found.sum((1, 2)), model.sentence_log_probs(labels, torch.tensor([3, 3])), atol=1e-4)


def test_a_configs_forward_step_is_exported(trained_experiment):
    assert run(task="export", output_file="model.onnx") == run(task="forward", output_file="out.hdf") == 0
    tag, streams = next(directions(9))
    inputs = {"data": streams["data"][None], "data_lengths": np.array([len(streams["data"])])}
    output, lengths = onnxruntime.InferenceSession("model.onnx").run(["output", "output_lengths"], inputs)
    np.testing.assert_allclose(output[0, : lengths[0]], HdfFile("out.hdf")[tag]["data"], atol=1e-5)


def test_a_network_with_packed_sequences_is_exported(experiment):
    more = """
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
def get_model():
    return torch.nn.ModuleDict({"lstm": torch.nn.LSTM(2, 2, bidirectional=True)})
def forward_step(model, extern_data):
    packed = pack_padded_sequence(extern_data["data"].raw_tensor, time_dim.dyn_size, True, enforce_sorted=False)
    frames = pad_packed_sequence(model["lstm"](packed)[0], batch_first=True)[0]
    rf.get_run_ctx().mark_as_output(frames, "output", dims=[batch_dim, time_dim, Dim(4)])
train_step = None
"""
    assert run(more=more, task="initialize_model") == run(more=more, task="forward", output_file="out.hdf") == 0
    assert run(more=more, task="export", output_file="model.onnx") == 0
    batch = collate(*zip(*directions(9), strict=True))
    inputs = {"data": batch.audio.numpy(), "data_lengths": batch.audio_lengths.numpy()}
    output, lengths = onnxruntime.InferenceSession("model.onnx").run(["output", "output_lengths"], inputs)
    for tag, frames, length in zip(batch.tags, output, lengths, strict=True):
        np.testing.assert_allclose(frames[:length], HdfFile("out.hdf")[tag]["data"], atol=1e-5)


def test_a_model_that_exports_wrongly_leaves_no_file(trained_experiment, capsys):
    more = """
def forward_step(model, extern_data):
    scores = model(extern_data["data"].raw_tensor) + torch.compiler.is_exporting()
    rf.get_run_ctx().mark_as_output(scores, "output", dims=[batch_dim, time_dim, Dim(4)])
"""
    assert run(more=more, task="export", output_file="model.onnx") == 2
    assert "disagree on 'output'" in capsys.readouterr().err and not list(Path().glob("*.onnx"))


def test_without_the_extra_the_install_command_is_named(job, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["export", str(job), str(tmp_path / "model.onnx")]) == 2
    assert "onnxruntime>=" in capsys.readouterr().err
