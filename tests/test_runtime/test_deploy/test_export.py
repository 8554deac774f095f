import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxscript
import pytest
import soundfile
import torch

from jobs import ExportOnnx
from runtime.cli import main
from runtime.data.batch import collate
from runtime.deploy import SpeechRecognizer
from runtime.deploy.export import writing
from runtime.deploy.export.int8 import quantize
from runtime.deploy.exported import searches
from runtime.deploy.model_folder import locate
from runtime.deploy.standalone import load_standalone
from runtime.errors import DataError
from runtime.formats.corpus import Corpus
from runtime.formats.hdf import HdfFile
from runtime.search.alignment import align_ctc
from runtime.search.labels import with_start
from runtime.specs import (
    Attention,
    BeamSearch,
    LstmDecoder,
    NeuralLm,
    SpecError,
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
from tests.test_runtime.test_deploy.support import assert_same_transcripts
from tests.tiny import CONFORMER, FEATURES, WORDS

BARE, BARE_FEATURES = (
    CONFORMER.replace(subsampling=Subsampling(strides=[])),
    FEATURES.replace(normalize="none"),
)  # quick to trace

pytestmark = pytest.mark.usefixtures("quick_tracing")


@pytest.fixture(scope="module")
def traces():
    return {}


@pytest.fixture
def traced_once(monkeypatch, traces):
    """Tracing takes most of the time, so the tests that export the model of `job` share it."""
    trace = writing._trace

    def remembered(graph):
        if not traces:
            traces[""] = onnxscript.ir.to_proto(trace(graph)).SerializeToString()
        return onnxscript.ir.from_proto(onnx.load_from_string(traces[""]))

    monkeypatch.setattr(writing, "_trace", remembered)


def test_the_exported_model_recognises_batches_of_any_shape_without_merope(traced_once, job, tones, tmp_path):
    assert main(["export", str(job), str(tmp_path / "model.onnx"), "--graph", str(tmp_path / "graph.txt")]) == 0
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()
    for beam in (0, 4):
        assert_same_transcripts(tmp_path / "model.onnx", job, tones, beam=beam)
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


def test_an_int8_export_carries_its_ngram_and_is_used_without_torch(traced_once, job, tones, arpa, tmp_path, capsys):
    options = ["--int8", "--dev", str(tones.dev), "--lm", str(arpa), "--scale", "lm=0.25"]
    assert main(["export", str(job), str(tmp_path / "first/small.onnx"), *options]) == 0
    assert capsys.readouterr().out == "WER   0.00%  float32\nWER   0.00%  int8\n"
    arpa.unlink()
    file = (tmp_path / "first").rename(tmp_path / "moved") / "small.onnx"
    graph = onnx.load(file).graph
    assert {"DynamicQuantizeLSTM", "MatMulInteger"} <= {node.op_type for node in graph.node}
    [filter_bank] = [each for each in graph.initializer if each.dims == [129, 16]]
    assert filter_bank.data_type == onnx.TensorProto.FLOAT

    utterance = Corpus(tones.dev)[0]
    code = "import sys; from runtime.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code, "transcribe", file, utterance.audio, "--json"], cwd=ROOT
    )
    best = json.loads(output)["nbest"][0]
    assert best["text"] == utterance.text
    assert best["score"] == pytest.approx(best["scores"]["am"] + 0.25 * best["scores"]["lm"]) != best["scores"]["am"]

    (file.parent / "small.words.arpa").unlink()
    assert main(["transcribe", str(file), utterance.audio]) == 2
    assert "small.words.arpa is missing" in capsys.readouterr().err


def test_int8_keeps_the_quiet_windows_of_a_convolution(tmp_path):
    torch.manual_seed(0)
    layer, indices = torch.nn.Linear(32, 8, bias=False), np.arange(8)
    constants = {"indices": indices, "shape": np.array([1, 4, 32]), "weight": layer.weight.detach().numpy().T}
    steps = [
        ("Gather", ["x", "indices"], ["a"]),
        ("Reshape", ["a", "shape"], ["b"]),
        ("MatMul", ["b", "weight"], ["y"]),
    ]
    ends = [[onnx.helper.make_tensor_value_info(name, 1, shape)] for name, shape in [("x", [8, 16]), ("y", [1, 4, 8])]]
    initializers = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph([onnx.helper.make_node(*step) for step in steps], "conv", *ends, initializers)
    program = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)])
    onnx.save(program, file := tmp_path / "model.onnx")
    quantize(file, layer)
    assert b"MatMulInteger" in file.read_bytes()
    windows = torch.randn(4, 32) * torch.tensor([100, 1, 0.01, 0])[:, None]
    [[found]] = onnxruntime.InferenceSession(file).run(None, {"x": windows.reshape(8, 16).numpy()})
    expected = layer(windows).detach().numpy()
    assert (np.linalg.norm(found - expected, axis=1) <= 0.05 * np.linalg.norm(expected, axis=1)).all()


def test_an_export_in_a_jobs_folder_does_not_hide_its_checkpoints(tmp_path):
    (tmp_path / "output/models").mkdir(parents=True)
    (tmp_path / "model.onnx").touch()
    assert locate(tmp_path, trust_code=False) == tmp_path / "model.onnx"
    (tmp_path / "output/models/epoch.001.pt").touch()
    assert locate(tmp_path, trust_code=False) == tmp_path


def test_a_file_that_is_no_export_of_ours_is_named(tmp_path):
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "other", *ends)
    program = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)])
    onnx.save(program, tmp_path / "other.onnx")
    (tmp_path / "text.onnx").write_text("no model")
    for name, message in {"other": "Export its checkpoint again", "text": "damaged", "absent": "no file"}.items():
        with pytest.raises(DataError, match=message):
            SpeechRecognizer(tmp_path / f"{name}.onnx")


@pytest.mark.parametrize("seed", range(20))
def test_word_times_without_torch_are_those_with_it(seed):
    rng = np.random.default_rng(seed)
    log_probs = torch.tensor(rng.normal(size=(rng.integers(1, 9), 3)), dtype=torch.float32).log_softmax(1)
    labels = rng.integers(2, size=rng.integers(1, 5)).tolist()
    assert searches.align_ctc(log_probs.numpy(), labels) == align_ctc(log_probs, labels)


def test_a_search_that_an_export_cannot_do_is_refused_with_the_graph(tones):
    model = TrainedModel(
        model_def=Transducer(encoder=BARE, joint_dim=8), vocabulary=tones.vocabulary, checkpoint="x.pt"
    )
    with pytest.raises(SpecError, match="searched greedily"):
        ExportOnnx(model, search=BeamSearch(size=2))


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


def test_the_manuals_search_with_an_exported_transducer_finds_what_torch_does(export, tones, tmp_path, capsys):
    model = export(Transducer(encoder=BARE, features=BARE_FEATURES, predictor=StatelessDecoder(dim=8), joint_dim=8))
    shutil.copy(Corpus(tones.dev)[0].audio, "a.wav")
    exec(re.search(r"```python\n(import json.*?)```", (ROOT / "docs/tools.md").read_text(), re.S)[1], names := {})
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
    assert_same_transcripts("model.onnx", tmp_path / "fresh.pt", tones, beam=0, times=False)


def test_an_exported_attention_model_scores_several_hypotheses_for_each_utterance(export, tones, tmp_path):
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
    assert_same_transcripts("model.onnx", tmp_path / "fresh.pt", tones, beam=0)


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
