import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile

from runtime.cli import main
from runtime.formats.corpus import Corpus
from runtime.formats.hdf import HdfFile
from tests.by_hand import directions, run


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


def test_a_configs_forward_step_is_exported(trained_experiment):
    assert run(task="export", output_file="model.onnx") == run(task="forward", output_file="out.hdf") == 0
    tag, streams = next(directions(9))
    inputs = {"data": streams["data"][None], "data_lengths": np.array([len(streams["data"])])}
    output, lengths = onnxruntime.InferenceSession("model.onnx").run(["output", "output_lengths"], inputs)
    np.testing.assert_allclose(output[0, : lengths[0]], HdfFile("out.hdf")[tag]["data"], atol=1e-5)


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
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
