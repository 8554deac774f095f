"""The runtime's tasks with device="gpu", under the imitation."""

import json
import multiprocessing
import os

import numpy as np
import pytest

from runtime import specs as s
from runtime.deploy.serving.batcher import Batcher
from runtime.deploy.standalone import load_standalone
from runtime.deploy.transcriber import Transcriber
from runtime.devices import choose_device
from runtime.formats.search_output import read_nbest
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.forward import AnalyzeConfig, ClassifyConfig, EvalConfig, ForwardConfig, PriorConfig
from runtime.specs.configs.recognition import PerplexityConfig, RescoreConfig, SearchConfig
from runtime.tasks import run_task
from tests import by_hand
from tests.second_device import SecondDevice
from tests.test_runtime.test_gpu.support import KERNELS, run


@pytest.mark.parametrize(
    "name, changes",
    [
        ("transducer", {"torch_amp": "bfloat16", "num_workers": 1, "accum_grad_multiple_step": 2}),
        ("attention", {"torch_amp": "float16", "gradient_clip_global_norm": 5}),
        ("ctc", {"activation_checkpointing": True}),
        ("hmm", {"torch_amp": "bfloat16", "activation_checkpointing": True}),
    ],
)
def test_options_and_resuming(world, tmp_path, name, changes):
    for epochs in 1, 2:
        run(world.config(name, tmp_path, num_epochs=epochs, **changes))
    assert (tmp_path / "epoch.002.pt").exists()


def test_transforms_in_loader_processes_with_tf32(world, tmp_path):
    config = world.config("pruned", tmp_path, num_workers=2)
    transforms = [s.AddNoise(corpus=world.tones.train), s.Gain(), s.TimeWarp(), s.JoinUtterances(max_seconds=1)]
    training = config.training.replace(transforms=transforms, precision="tf32", skip_non_finite=1)
    assert run(config.replace(training=training)).ops["_fused_adamw_"]


@pytest.mark.parametrize(
    "name, lm",
    [
        *((name, "greedy") for name in ("ctc", "transducer", "monotonic", "attention")),
        *(("ctc", "ngram"), ("ctc", "lstm_lm"), ("transducer", "lm"), ("monotonic", "ngram"), ("attention", "lm")),
    ],
)
def test_search_gives_what_the_cpu_does(world, tmp_path, name, lm):
    search = s.Greedy(max_labels_per_second=6)
    if lm != "greedy":
        scorer = s.Ngram(file=world.folder / "lm.arpa") if lm == "ngram" else world.model(lm)
        extras = {"internal_lm": name != "ctc", "ctc": name == "attention", "max_labels_per_second": 6}
        search = s.BeamSearch(size=3, lm=scorer, **extras)
    for device, runner in ("gpu", run), ("cpu", run_task):
        outputs = {"output_best": tmp_path / f"{device}.py", "output_ctm": tmp_path / f"{device}.ctm"}
        runner(SearchConfig(**world.keys(name, device), corpus=world.tones.dev, search=search, **outputs))
    assert (tmp_path / "gpu.py").read_text() == (tmp_path / "cpu.py").read_text()


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name, lm", [("ctc", "lstm_lm"), ("monotonic", "lm"), ("attention", "lm")])
def test_search_in_half_precision_scores_nearly_the_same(world, tmp_path, name, lm, precision):
    def best_scores(precision):
        search = s.BeamSearch(size=2, lm=world.model(lm), max_labels_per_second=4, precision=precision)
        outputs = {key: tmp_path / key for key in ("output_best", "output_ctm", "output_nbest")}
        counts = run(SearchConfig(**world.keys(name), corpus=world.tones.dev, search=search, **outputs))
        assert bool(counts.ops["flash"]) == (name != "ctc" and precision != "float32")
        return [found[0][0] for found in read_nbest(outputs["output_nbest"]).values()]

    half, full = best_scores(precision), best_scores("float32")
    assert half != full and half == pytest.approx(full, rel=0.05)


def test_rescore_and_perplexity(world, tmp_path):
    nbest, dev = tmp_path / "nbest.py", world.tones.dev
    search = s.BeamSearch(size=3)
    run(SearchConfig(**world.keys("ctc"), corpus=dev, search=search, output_best=tmp_path / "b", output_nbest=nbest))
    for name in "lm", "lstm_lm", "ctc", "transducer", "attention":
        run(RescoreConfig(device="gpu", nbest=nbest, scorer=world.model(name), corpus=dev, output_file=tmp_path / name))
    run(
        PerplexityConfig(device="gpu", lm=world.model("lm"), text=world.folder / "text.txt", output_file=tmp_path / "p")
    )


def test_outputs(world, tmp_path):
    keys = {**world.keys("ctc"), "forward_data": world.tones.dev}
    run(PriorConfig(**keys, output_file=tmp_path / "prior.txt"))
    run(ForwardConfig(**keys, output_file=tmp_path / "out.hdf"))
    run(ClassifyConfig(**keys, output_file=tmp_path / "classes"))
    run(AnalyzeConfig(**keys))
    run(EvalConfig(**world.keys("ctc"), dev=world.tones.dev, eval_output_file_per_seq=tmp_path / "each"))


@pytest.mark.parametrize("name", ["ctc", "hmm"])
def test_align(world, tmp_path, name):
    files = {key: tmp_path / key for key in ("output_file", "word_times_file", "unaligned_file")}
    run(AlignConfig(**world.keys(name), forward_data=world.tones.dev, **files))


def test_transcribe_in_the_servers_thread(world):
    file = world.model("transducer").checkpoint
    with SecondDevice(KERNELS):
        transcriber = Transcriber(*load_standalone(file, choose_device("auto"), False), s.BeamSearch(size=2))
        json.dumps(
            Batcher(lambda pieces: transcriber.recognize(pieces, True)).submit(np.zeros(2000, np.float32)).result()
        )


def test_returnn_config(tmp_path, monkeypatch, in_process):
    by_hand.write_experiment(tmp_path)
    monkeypatch.chdir(tmp_path)
    with SecondDevice(KERNELS):
        assert by_hand.run(device="gpu", num_epochs=1) == 0
        assert by_hand.run(device="gpu", task="eval", num_epochs=1) == 0


@pytest.mark.parametrize("changes", [{"torch_amp": "float16"}, {"param_sync_step": 2}])
def test_two_ranks(world, tmp_path, changes):
    def rank(number):
        variables = {"WORLD_SIZE": "2", "RANK": str(number), "LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "lo"}
        os.environ.update(variables, MEROPE_RANKS_FILE=str(tmp_path / "ranks"))
        run(world.config("hmm", tmp_path, world_size=2, **changes))

    ranks = [multiprocessing.get_context("fork").Process(target=rank, args=(number,)) for number in range(2)]
    for each in ranks:
        each.start()
    assert [each.join() or each.exitcode for each in ranks] == [0, 0]
