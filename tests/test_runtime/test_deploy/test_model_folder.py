import contextlib
import hashlib
import http.server
import json
import shutil
import sys
import threading
from pathlib import Path

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch

from jobs.wiring import asr
from runtime.cli import main
from runtime.deploy import SpeechRecognizer
from runtime.deploy.model_folder import locate
from runtime.deploy.standalone import find_checkpoint
from runtime.errors import DataError, MeropeError
from runtime.formats.checkpoint import read_checkpoint, write_safetensors
from runtime.formats.corpus import Corpus
from runtime.longform import transcribing
from runtime.specs import BeamSearch, Greedy, HuggingFace, Ngram, Ref, TrainedModel, Vocabulary, Windows
from runtime.specs._render import render
from runtime.specs.configs.training import InitializeConfig
from runtime.tasks import run_task
from sisyphus import gs, tk
from tests.one_process import run_jobs, with_inputs
from tests.test_runtime.test_deploy.support import assert_same_transcripts
from tests.tiny import MODEL, WORDS

COMMIT = "0123456789" * 4


def pack(model, folder, *options):
    assert main(["pack", str(model), str(folder), *map(str, options)]) == 0
    return folder


def test_the_job_packs_the_model_its_tuned_search_and_its_results(job, tones, arpa, tmp_path, monkeypatch):
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(tk, "register_output", lambda *_: None)
    checkpoint, dev, lm = (tk.Path(str(file)) for file in (find_checkpoint(job), tones.dev, arpa))
    model = TrainedModel(model_def=MODEL, vocabulary=tones.vocabulary, checkpoint=checkpoint)
    search = asr.tune_scales(model, dev, BeamSearch(size=3, lm=Ngram(file=lm)))
    results = asr.recognize(model, {"dev | <b>": dev}, search)
    packing = asr.pack("tones", results, credit="By *nobody*.", languages=["no"])
    run_jobs(with_inputs([packing]))
    folder = Path(shutil.move(packing.out_dir.get_path(), tmp_path / "moved"))
    assert sorted(file.name for file in folder.iterdir()) == [
        "README.md",
        "merope.json",
        "model.safetensors",
        "words.arpa",
    ]
    assert not any(str(tmp_path.parent).encode() in file.read_bytes() for file in folder.iterdir())
    assert (
        safetensors.torch.load_file(folder / "model.safetensors").keys() == read_checkpoint(checkpoint)["model"].keys()
    )

    arpa.unlink()
    utterance = Corpus(tones.dev)[0]
    text, score, scores = SpeechRecognizer(folder).transcribe(utterance.audio).nbest[0]
    assert (text, scores.keys()) == (utterance.text, {"am", "lm", "length"})
    assert score == pytest.approx(sum(scale * scores[name] for name, scale in search.scales.get().items()))
    assert "lm" not in SpeechRecognizer(folder, beam=0).transcribe(utterance.audio).nbest[0].scores

    card = huggingface_hub.ModelCard.load(folder / "README.md")
    assert (card.data.language, card.data.license) == (["no"], None)
    assert ("dev | <b>", "wer", 0) in [(x.dataset_name, x.metric_type, x.metric_value) for x in card.data.eval_results]
    assert "| dev \\| \\<b\\> | 0.00 |" in card.text and "By \\*nobody\\*." in card.text


def test_tied_weights_are_stored_once_and_others_may_read_the_file(tmp_path):
    weight = torch.arange(6.0).reshape(2, 3)
    weights = {"a": weight, "b": weight.detach(), "transposed": weight.T, "row": weight[0]}
    write_safetensors(file := tmp_path / "x.safetensors", {"model": weights, "import_paths": ["/home"]})
    assert safetensors.torch.load_file(file).keys() == {"a", "transposed", "row"}
    torch.testing.assert_close(read_checkpoint(file)["model"], weights)
    (tmp_path / "plain").touch()
    assert "import_paths" not in read_checkpoint(file) and file.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_folder_in_use_or_a_bad_option_loses_nothing(job, tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert (
        main(["pack", str(job), str(tmp_path)]) == main(["pack", str(job), str(tmp_path / "x"), "--lm", "absent"]) == 2
    )
    assert "exists already" in (errors := capsys.readouterr().err) and "absent: No such file" in errors
    assert [file.name for file in tmp_path.iterdir()] == ["notes"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search": {"spec": 'BeamSearch(size=2, lm=Ref("builtins:print", version=1))'}}, "names code"),
        ({"search": {"spec": "print(1)"}}, "print is no spec"),
        ({"search": {"spec": 'BeamSearch(size=2, prior="../prior.txt")'}}, "outside that folder"),
        ({"search": 3}, "its search is none"),
        ({"files": ["../x"]}, "damaged"),
        ({"version": 2}, "newer Merope"),
    ],
)
def test_a_manifest_names_neither_code_nor_other_files(tmp_path, changes, message):
    (tmp_path / "merope.json").write_text(json.dumps({"version": 1, "files": [], **changes}))
    with pytest.raises(DataError, match=message):
        SpeechRecognizer(tmp_path)


def test_a_config_in_a_folder_is_not_run_unasked(tmp_path):
    (tmp_path / "config.py").write_text("raise SystemExit")
    write_safetensors(tmp_path / "model.safetensors", {"model": {}, "model_def": 'ReturnnCtc(config="config.py")'})
    with pytest.raises(MeropeError, match="would run the config files"):
        SpeechRecognizer(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the folders in tmp_path/hub as the hub does, and gives the list of the files that were asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            repository, _, rest = self.path.strip("/").partition("/resolve/")
            revision, _, name = rest.partition("/")
            asked.append(name)
            folder = tmp_path / "hub" / repository
            lacks = {"Repo": not folder.is_dir(), "Revision": revision not in ("main", "v1", COMMIT)}
            lacking = next((key for key in lacks if lacks[key]), None if (folder / name).is_file() else "Entry")
            content = b"" if lacking else (folder / name).read_bytes()
            self.send_response(404 if lacking else 200)
            headers = {"X-Error-Code": f"{lacking}NotFound"} if lacking else {"ETag": hashlib.sha1(content).hexdigest()}
            for key, value in {**headers, "X-Repo-Commit": COMMIT, "Content-Length": len(content)}.items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server, contextlib.ExitStack() as stack:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"ENDPOINT": endpoint, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": tmp_path / "cache"}
        settings |= {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True, "HF_HUB_DISABLE_TELEMETRY": True}
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        huggingface_hub.close_session()  # it has read the proxies
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        yield asked


def test_a_model_loads_by_its_name_on_the_hub_and_then_from_the_cache(job, tones, arpa, hub, tmp_path, monkeypatch):
    folder = pack(job, tmp_path / "hub/lab/tones", "--lm", arpa, "--scale", "lm=0.3")
    (folder / "large.onnx").touch()
    assert_same_transcripts("lab/tones@v1", folder, tones)
    assert set(hub) - {""} == {"merope.json", "model.safetensors", "words.arpa"}
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    hub.clear()
    assert main(["transcribe", "lab/tones@v1", Corpus(tones.dev)[0].audio]) == 0 and not hub


def test_a_wrong_name_is_explained_and_a_mistyped_path_is_not_sent(hub, tmp_path):
    (tmp_path / "hub/lab/other").mkdir(parents=True)
    for name, message in {"lab/absent": "hub does not give it", "lab/other": "has no merope.json"}.items():
        with pytest.raises(DataError, match=message):
            SpeechRecognizer(name)
    hub.clear()
    for path in ("models/epoch.001.pt", "hub/absent", "absent", Path("lab/absent")):
        with pytest.raises(DataError, match="There is no checkpoint"):
            SpeechRecognizer(path)
    assert not hub


def test_without_the_hub_client_the_extra_that_loads_any_model_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(MeropeError, match='extra "hf": .*transformers'):
        locate("openai/whisper-base", trust_code=False)


def test_a_name_on_the_hub_may_be_a_model_of_transformers_also_offline(hub, tmp_path, monkeypatch):
    (folder := tmp_path / "hub/lab/theirs").mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    for is_offline in (False, True):
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", is_offline)
        assert locate("lab/theirs@v1", trust_code=False) == HuggingFace(name="lab/theirs", revision="v1")


def test_code_travels_with_a_folder_and_runs_on_request_only(job, tones, hub, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (package := tmp_path / "setup/packed_lab").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "unrelated.py").touch()
    (package / "parts.py").write_text("from runtime.models.encoders.blstm import Blstm\nfrom runtime import specs")
    (package / "net.py").write_text(
        "from .parts import *\ndef build(input_dim): return Blstm(specs.Blstm(layers=1, dim=16), input_dim)"
    )
    changes = {"model_def": render(MODEL.replace(encoder=Ref("packed_lab.net:build", version=1)))}
    torch.save({**read_checkpoint(find_checkpoint(job)), **changes, "import_paths": [str(package.parent)]}, "own.pt")
    folder = pack("own.pt", tmp_path / "hub/lab/own", "--trust-code")
    assert sorted(file.name for file in folder.rglob("*.py")) == ["__init__.py", "net.py", "parts.py"]
    assert "--trust-code" in (folder / "README.md").read_text()
    shutil.rmtree(package.parent)
    for name in ("packed_lab", "packed_lab.net", "packed_lab.parts"):
        del sys.modules[name]

    for model in (folder, "lab/own"):
        with pytest.raises(MeropeError, match="would call packed_lab.net:build"):
            SpeechRecognizer(model)
    assert "packed_lab" not in sys.modules and not any(name.endswith(".py") for name in hub)
    utterance = Corpus(tones.dev)[0]
    assert SpeechRecognizer("lab/own", trust_code=True).transcribe(utterance.audio).text == utterance.text


def test_a_model_of_phones_finds_words_and_its_folder_keeps_that_search(tones, arpa, tmp_path):
    (tmp_path / "lexicon.txt").write_text("low L\nmid M\nhigh H\n")
    vocabulary = Vocabulary(file=tmp_path / "lexicon.txt", unit="phone")
    run_task(InitializeConfig(model_def=MODEL, vocabulary=vocabulary, model=tmp_path / "phones"))
    folder = pack(tmp_path / "phones.pt", tmp_path / "packed", "--lm", arpa)
    arpa.unlink()
    (tmp_path / "lexicon.txt").unlink()
    nbest = SpeechRecognizer(folder).transcribe(Corpus(tones.dev)[0].audio).nbest
    assert "lm" in nbest[0].scores and {word for each in nbest for word in each.text.split()} == set(WORDS)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], Windows(seconds=3, voice_activity=False)),
        (["--beam", "0"], Windows(seconds=3, voice_activity=False)),
        (["--beam", "2", "--window", "5"], Windows(seconds=5, voice_activity=False)),
        (["--window", "0"], None),
    ],
)
def test_the_command_cuts_with_the_windows_that_a_folder_carries(job, tones, tmp_path, monkeypatch, flags, expected):
    folder, used, transcribe_all = pack(job, tmp_path / "packed"), [], transcribing.transcribe_all
    search = {"spec": render(Greedy(windows=Windows(seconds=3, voice_activity=False)))}
    (folder / "merope.json").write_text(json.dumps({"version": 1, "files": [], "search": search}))
    monkeypatch.setattr(transcribing, "transcribe_all", lambda *given: used.append(given[2]) or transcribe_all(*given))
    assert main(["transcribe", str(folder), Corpus(tones.dev)[0].audio, *flags]) == 0
    assert used == [expected]


@pytest.mark.parametrize("name", ["model.safetensors", "model.pt", "model.onnx"])
def test_a_clone_without_git_lfs_is_explained(tmp_path, name):
    (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4954688\n")
    with pytest.raises(DataError, match="git lfs pull"):
        SpeechRecognizer(tmp_path)


def test_a_folder_of_transformers_is_explained(tmp_path):
    safetensors.torch.save_file({"weight": torch.ones(1)}, tmp_path / "model.safetensors")
    with pytest.raises(DataError, match="ImportCtcModel or ImportWhisper"):
        SpeechRecognizer(tmp_path)


def test_an_export_of_phones_gets_no_wer_without_its_lexicon(tones, tmp_path, capsys):
    (tmp_path / "lexicon.txt").write_text("low L\nmid M\nhigh H\n")
    vocabulary = Vocabulary(file=tmp_path / "lexicon.txt", unit="phone")
    run_task(InitializeConfig(model_def=MODEL, vocabulary=vocabulary, model=tmp_path / "phones"))
    files = [str(tmp_path / name) for name in ("phones.pt", "phones.onnx")]
    assert main(["export", *files, "--dev", str(tones.dev), "--beam", "0"]) == 2
    assert "lexicon" in capsys.readouterr().err
